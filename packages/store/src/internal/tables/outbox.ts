export const outboxTables: ReadonlyArray<string> = [
  `create table spec_agents_destinations (
    key text collate "C" primary key,
    types text[] not null,
    expires_at float8 not null
  )`,
  // `due_at` is null once a delivery is dead. It refers to no run, since deleting one is news too.
  `create table spec_agents_notifications (
    key bigint generated always as identity primary key,
    tenant_id text collate "C" not null,
    owner_id text collate "C" not null,
    id text collate "C" not null unique,
    destination text collate "C" not null,
    agent text,
    conversation_id text,
    body text not null,
    attempts integer not null default 0,
    due_at float8,
    error text,
    created_at float8 not null
  )`,
  `create index spec_agents_notifications_due
    on spec_agents_notifications (destination, due_at, key) where due_at is not null`,
  `create index spec_agents_notifications_tenant on spec_agents_notifications (tenant_id, key)`,
  // The limit that was last reported as reached.
  `alter table spec_agents_budgets add reached float8`
]
