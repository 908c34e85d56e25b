export const approvalTables: ReadonlyArray<string> = [
  // Outside a run there is no `run_key` or `agent`, and `is_current` marks what a call gets on asking again.
  `create table spec_agents_approvals (
    key bigint generated always as identity primary key,
    run_key bigint references spec_agents_runs on delete cascade,
    tenant_id text collate "C" not null,
    owner_id text collate "C" not null,
    id text collate "C" not null,
    call_id text not null,
    is_current boolean not null default false,
    agent text,
    tool text not null,
    decider text not null,
    status text not null,
    body text not null,
    decision text,
    unheeded_since float8,
    created_at float8 not null,
    expires_at float8 not null,
    unique (id, tenant_id)
  )`,
  `create index spec_agents_approvals_run on spec_agents_approvals (run_key, id)`,
  `create index spec_agents_approvals_for_owner
    on spec_agents_approvals (tenant_id, owner_id, expires_at) where status = 'pending' and decider = 'owner'`,
  `create index spec_agents_approvals_for_approver
    on spec_agents_approvals (tenant_id, tool, expires_at) where status = 'pending' and decider <> 'owner'`,
  `create unique index spec_agents_approvals_current
    on spec_agents_approvals (call_id, tenant_id, owner_id) where is_current`,
  `create index spec_agents_approvals_usable
    on spec_agents_approvals (tenant_id, owner_id, tool) where run_key is null and status = 'approved'`,
  `create index spec_agents_approvals_unheeded
    on spec_agents_approvals (unheeded_since) where unheeded_since is not null`,
  `create index spec_agents_approvals_expiry on spec_agents_approvals (expires_at) where run_key is null`
]
