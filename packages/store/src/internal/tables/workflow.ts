/** What `WorkflowStore.layerSql` reads and writes. */
export const workflowTables: ReadonlyArray<string> = [
  `create table spec_agents_workflow_executions (
    key bigint generated always as identity primary key,
    id text collate "C" not null unique,
    tenant_id text collate "C" not null,
    owner_id text collate "C" not null,
    status text not null,
    turn integer not null,
    tries integer not null,
    version integer not null,
    is_due boolean not null,
    request_key text collate "C" unique,
    ended_at float8,
    metadata text not null,
    body text not null
  )`,
  `create index spec_agents_workflow_executions_owner on spec_agents_workflow_executions (tenant_id, owner_id, key)`,
  `create index spec_agents_workflow_executions_running
    on spec_agents_workflow_executions (tenant_id, owner_id) where status = 'running'`,
  `create index spec_agents_workflow_executions_due on spec_agents_workflow_executions (key) where is_due`,
  `create table spec_agents_workflow_steps (
    key bigint generated always as identity primary key,
    execution_key bigint not null references spec_agents_workflow_executions on delete cascade,
    id text collate "C" not null,
    status text not null,
    run_id text collate "C",
    approval_id text collate "C",
    wake_at float8,
    body text not null,
    unique (execution_key, id)
  )`,
  `create index spec_agents_workflow_steps_approval
    on spec_agents_workflow_steps (approval_id) where approval_id is not null`,
  `create index spec_agents_workflow_steps_wake on spec_agents_workflow_steps (wake_at) where wake_at is not null`,

  // A step wakes when its approval expires. However else that ends (decided, withdrawn, deleted), the same commit
  // brings the time forward, so nothing has to look at the steps that still wait.
  `create function spec_agents_workflow_wake() returns trigger language plpgsql set search_path from current as $$
    begin
      update spec_agents_workflow_steps set wake_at = 0 where approval_id = old.id;
      return null;
    end $$`,
  `create trigger spec_agents_workflow_wake after update of status or delete on spec_agents_approvals
    for each row when (old.status = 'pending' and old.run_key is not null) execute function spec_agents_workflow_wake()`
]

/** A row for each pass through a workflow's code that is under way, so that erasing its owner can tell. */
export const workflowLeases: string = `create table spec_agents_workflow_leases (
  execution_key bigint not null references spec_agents_workflow_executions on delete cascade,
  turn integer not null,
  lease_until float8 not null,
  primary key (execution_key, turn)
)`

/** So that looking for the executions that are blocked reads none of those that only wait. */
export const blockedExecutions: string = `create index spec_agents_workflow_executions_blocked
  on spec_agents_workflow_executions (key) where status = 'waiting' and body <> '{}'`
