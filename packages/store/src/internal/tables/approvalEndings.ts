export const approvalEndings: ReadonlyArray<string> = [
  // It is null where release 0.1 stored the approval.
  `alter table spec_agents_approvals add secrets text`,
  // `is not null` keeps a query that names only a status from reading one of these whole, on stale statistics.
  `create index spec_agents_approvals_open
    on spec_agents_approvals (expires_at) where status in ('pending', 'approved') and expires_at is not null`,
  `create index spec_agents_approvals_kind
    on spec_agents_approvals (agent, tool, decider) where status = 'pending' and agent is not null`,
  // One row for each server.
  `create table spec_agents_offers (
    key text collate "C" primary key,
    body text not null,
    expires_at float8 not null
  )`
]
