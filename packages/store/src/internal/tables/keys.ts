export const keyTables: ReadonlyArray<string> = [
  `create table spec_agents_keys (
    key bigint generated always as identity primary key,
    tenant_id text collate "C" not null,
    owner_id text collate "C" not null,
    id text collate "C" not null,
    fingerprint text not null,
    answer text,
    lease_until float8 not null,
    expires_at float8 not null,
    unique (id, tenant_id, owner_id)
  )`,
  `create index spec_agents_keys_expiry on spec_agents_keys (expires_at)`
]
