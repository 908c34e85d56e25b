export const routineTables: ReadonlyArray<string> = [
  // `next_at` is null while it is paused. `due_at` is the same, or later while a server is firing it.
  `create table spec_agents_routines (
    key bigint generated always as identity primary key,
    tenant_id text collate "C" not null,
    owner_id text collate "C" not null,
    id text collate "C" not null unique,
    name text collate "C" not null,
    kind text not null,
    target text collate "C" not null,
    body text not null,
    next_at float8,
    due_at float8,
    fired_at float8,
    firing text,
    is_abandoned boolean not null default false,
    created_at float8 not null,
    unique (tenant_id, owner_id, name)
  )`,
  `create index spec_agents_routines_due on spec_agents_routines (kind, target, due_at) where due_at is not null`
]
