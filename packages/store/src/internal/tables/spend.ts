export const spendTables: ReadonlyArray<string> = [
  // It refers to no run, since deleting a conversation gives no money back. `holds` maps accounts to amounts.
  `create table spec_agents_spend (
    key bigint generated always as identity primary key,
    tenant_id text collate "C" not null,
    owner_id text collate "C" not null,
    id text collate "C" not null,
    run_id text collate "C" not null,
    agent text collate "C" not null,
    step integer not null,
    provider text collate "C" not null,
    model text collate "C" not null,
    status text not null,
    input_tokens float8 not null,
    cache_read_tokens float8 not null,
    cache_write_tokens float8 not null,
    output_tokens float8 not null,
    usd float8,
    holds jsonb,
    created_at float8 not null
  )`,
  `create index spec_agents_spend_run on spec_agents_spend (run_id)`,
  `create index spec_agents_spend_owner on spec_agents_spend (tenant_id, owner_id, created_at)`,
  `create index spec_agents_spend_tenant on spec_agents_spend (tenant_id, created_at)`,
  `create index spec_agents_spend_reserved on spec_agents_spend (key) where status = 'reserved'`,

  // `used` includes what is reserved. `owner_id` is empty where principals share the account.
  `create table spec_agents_budgets (
    id text collate "C" primary key,
    tenant_id text collate "C" not null,
    owner_id text collate "C" not null,
    used float8 not null
  )`
]
