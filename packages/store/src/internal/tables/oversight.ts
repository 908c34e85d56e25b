/** Each of an overseer's filters has an index that also gives the order, so a page reads only its own rows. */
const indexes = (table: string, time: string, filters: ReadonlyArray<string>, where = "") => [
  `create index ${table}_overseen on ${table} (tenant_id, ${time}, key) ${where}`,
  ...filters.map(
    (column) => `create index ${table}_by_${column} on ${table} (tenant_id, ${column}, ${time}, key) ${where}`
  )
]

export const oversightIndexes: ReadonlyArray<string> = [
  // No other table has a column of these names, or the joins of an earlier release would become ambiguous.
  `alter table spec_agents_conversations add answered text not null default 'with_agent'`,
  // Those of one owner have their index already.
  ...indexes("spec_agents_conversations", "updated_at", ["agent", "answered"], "where is_listed"),
  // Every run meets the condition, but only the overseer's query states it. So no lookup by id is planned on these.
  ...indexes("spec_agents_runs", "created_at", ["owner_id", "agent", "status"], "where created_at > '-infinity'"),

  // Generated, so that they are also filled for what an earlier release adds during a deploy. The JSON is read as
  // text, since PostgreSQL parses none that holds a NUL.
  String.raw`alter table spec_agents_workflow_executions
    add workflow_name text collate "C" generated always as (substring(metadata from '^\{"workflow":"([^"]*)"')) stored,
    add begun_at float8 generated always as (substring(metadata from '"createdAt":([-+.e0-9]+)\}$')::float8) stored`,
  ...indexes("spec_agents_workflow_executions", "begun_at", ["owner_id", "workflow_name", "status"])
]
