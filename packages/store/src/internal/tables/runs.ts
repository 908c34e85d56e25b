export const runTables: ReadonlyArray<string> = [
  // No index holds a column that a step changes, so that the row is updated in place.
  `create table spec_agents_runs (
    key bigint generated always as identity primary key,
    conversation_key bigint not null references spec_agents_conversations on delete cascade,
    tenant_id text collate "C" not null,
    owner_id text collate "C" not null,
    id text collate "C" not null,
    agent text not null,
    master text,
    first_seq integer not null,
    status text not null,
    epoch integer not null,
    lease_until float8 not null,
    is_attended boolean not null default false,
    body text not null,
    created_at float8 not null,
    unique (id, tenant_id, owner_id)
  )`,
  `create index spec_agents_runs_conversation on spec_agents_runs (conversation_key)`,
  `create index spec_agents_runs_open
    on spec_agents_runs (conversation_key) where status in ('running', 'awaiting_approval', 'step_limit')`,
  `create index spec_agents_runs_live on spec_agents_runs (key) where status = 'running' and not is_attended`,

  // A sub-run's conversation hangs under the run that started it.
  `alter table spec_agents_conversations add parent_key bigint references spec_agents_runs on delete cascade`,
  `create index spec_agents_conversations_parent
    on spec_agents_conversations (parent_key) where parent_key is not null`,

  `create table spec_agents_steps (
    run_key bigint not null references spec_agents_runs on delete cascade,
    index integer not null,
    provider text not null,
    model text not null,
    body text not null,
    created_at float8 not null,
    primary key (run_key, index)
  )`,

  // A row holds the events of one commit.
  `create table spec_agents_events (
    run_key bigint not null references spec_agents_runs on delete cascade,
    last_id float8 not null,
    body text not null,
    primary key (run_key, last_id)
  )`
]

/** The node that last began or claimed a run, and the epoch that it got. An earlier release claims without saying. */
export const runHolders: string = "alter table spec_agents_runs add holder text, add holder_epoch integer"
