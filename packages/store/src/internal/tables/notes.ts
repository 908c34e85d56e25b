export const notesTables: ReadonlyArray<string> = [
  `create table spec_agents_notes (
    key bigint generated always as identity primary key,
    tenant_id text collate "C" not null,
    owner_id text collate "C" not null,
    agent text collate "C" not null,
    name text collate "C" not null,
    excerpt text not null,
    size integer not null,
    content text not null,
    updated_at float8 not null,
    unique (tenant_id, owner_id, agent, name)
  )`
]

export const untrustedNotes: string =
  "alter table spec_agents_notes add column is_untrusted boolean not null default false"
