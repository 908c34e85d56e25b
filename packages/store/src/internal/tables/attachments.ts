export const attachmentsTables: ReadonlyArray<string> = [
  // Every blob that may exist, wherever blobs are kept. A row is added before its blob and deleted after it.
  `create table spec_agents_contents (
    blob_id text collate "C" primary key,
    tenant_id text collate "C" not null,
    owner_id text collate "C" not null
  )`,
  `create index spec_agents_contents_owner on spec_agents_contents (tenant_id, owner_id, blob_id)`,

  // Used where the app gives no `Blobs` of its own.
  `create table spec_agents_blobs (
    id text collate "C" not null references spec_agents_contents on delete cascade,
    part integer not null,
    bytes bytea not null,
    primary key (id, part)
  )`,

  `create table spec_agents_attachments (
    key bigint generated always as identity primary key,
    tenant_id text collate "C" not null,
    owner_id text collate "C" not null,
    id text collate "C" not null,
    blob_id text collate "C" not null references spec_agents_contents,
    body text not null,
    created_at float8 not null,
    unique (id, tenant_id, owner_id)
  )`,
  `create index spec_agents_attachments_owner on spec_agents_attachments (tenant_id, owner_id, key)`,
  `create index spec_agents_attachments_blob on spec_agents_attachments (blob_id)`,

  `create table spec_agents_attachment_uses (
    conversation_key bigint not null references spec_agents_conversations on delete cascade,
    attachment_key bigint not null references spec_agents_attachments on delete cascade,
    primary key (conversation_key, attachment_key)
  )`,
  `create index spec_agents_attachment_uses_attachment on spec_agents_attachment_uses (attachment_key)`
]
