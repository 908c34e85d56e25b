/** Each filter has an index that also gives the order, so a page reads only its own rows. */
const index = (name: string, columns: string) =>
  `create index spec_agents_audit_${name} on spec_agents_audit (tenant_id, ${columns}created_at, key)`

// `run_id` is no foreign key: a record outlasts its run.
export const auditTables: ReadonlyArray<string> = [
  `create table spec_agents_audit (
    key bigint generated always as identity primary key,
    id text collate "C" not null unique,
    tenant_id text collate "C" not null,
    owner_id text collate "C" not null,
    transport text collate "C" not null,
    run_id text collate "C",
    name text collate "C" not null,
    outcome text collate "C" not null,
    body text not null,
    created_at float8 not null
  )`,
  index("recent", ""),
  index("owner", "owner_id, "),
  index("name", "name, "),
  index("outcome", "outcome, "),
  index("transport", "transport, "),
  `${index("run", "run_id, ")} where run_id is not null`
]

/** The subjects themselves are in `body`. Without `fastupdate`, a search reads no list of pending entries. */
export const auditSubjects: ReadonlyArray<string> = [
  `alter table spec_agents_audit add subject_keys text[] collate "C"`,
  `create index spec_agents_audit_subject on spec_agents_audit using gin (subject_keys)
    with (fastupdate = off) where subject_keys is not null`
]
