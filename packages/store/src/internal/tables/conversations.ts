export const conversationTables: ReadonlyArray<string> = [
  `create table spec_agents_conversations (
    key bigint generated always as identity primary key,
    tenant_id text collate "C" not null,
    owner_id text collate "C" not null,
    id text collate "C" not null,
    agent text not null,
    metadata text not null,
    is_listed boolean not null default true,
    created_at float8 not null,
    updated_at float8 not null,
    unique (id, tenant_id, owner_id)
  )`,
  `create index spec_agents_conversations_recent
    on spec_agents_conversations (tenant_id, owner_id, updated_at desc, id)`,
  // For counting. An owner's entries are all alike, so PostgreSQL packs them into a few pages.
  `create index spec_agents_conversations_listed on spec_agents_conversations (tenant_id, owner_id) where is_listed`,

  `create table spec_agents_messages (
    conversation_key bigint not null references spec_agents_conversations on delete cascade,
    seq integer not null,
    run_id text not null,
    call_id text collate "C",
    needed_from integer,
    body text not null,
    created_at float8 not null,
    primary key (conversation_key, seq)
  )`,
  `create unique index spec_agents_messages_result
    on spec_agents_messages (conversation_key, call_id) where call_id is not null`,
  `create index spec_agents_messages_summary
    on spec_agents_messages (conversation_key, seq) where needed_from is not null`,

  `create table spec_agents_started_calls (
    conversation_key bigint not null references spec_agents_conversations on delete cascade,
    call_id text collate "C" not null,
    created_at float8 not null,
    primary key (conversation_key, call_id)
  )`
]
