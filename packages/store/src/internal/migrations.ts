import { attachmentsTables } from "./attachmentsTables.ts"
import { auditTables } from "./auditTables.ts"
import { notesTables } from "./notesTables.ts"
import { spendTables } from "./spendTables.ts"
import { workflowTables } from "./workflowTables.ts"
export interface Migration {
  readonly id: number
  readonly name: string
  /** Whether releases that do not know this migration still work after it. They refuse the database otherwise. */
  readonly additive: boolean
  readonly statements: ReadonlyArray<string>
}

/**
 * The stored format. A released migration never changes: add another.
 *
 * - `key` joins tables. `id` is what callers know, and is unique only where it is visible.
 * - What is queried has a column. The rest of a record is JSON in a `text` column, since `jsonb` refuses NUL and lone
 *   surrogates and reorders keys. Other `text` columns are escaped as in `columns.ts`.
 * - Times and event ids are `float8`, which is exactly a JavaScript number on every driver. Times are the
 *   Effect `Clock`'s milliseconds.
 */
export const migrations: ReadonlyArray<Migration> = [
  {
    id: 1,
    name: "conversations, runs, approvals and keys",
    additive: true,
    statements: [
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
      )`,

      // No index holds a column that a step changes, so that the row is updated in place.
      `create table spec_agents_runs (
        key bigint generated always as identity primary key,
        conversation_key bigint not null references spec_agents_conversations on delete cascade,
        tenant_id text collate "C" not null,
        owner_id text collate "C" not null,
        id text collate "C" not null,
        agent text not null,
        master text,
        first_seq integer not null,
        status text not null,
        epoch integer not null,
        lease_until float8 not null,
        is_attended boolean not null default false,
        body text not null,
        created_at float8 not null,
        unique (id, tenant_id, owner_id)
      )`,
      `create index spec_agents_runs_conversation on spec_agents_runs (conversation_key)`,
      `create index spec_agents_runs_live on spec_agents_runs (key) where status = 'running' and not is_attended`,

      // A sub-run's conversation hangs under the run that started it.
      `alter table spec_agents_conversations add parent_key bigint references spec_agents_runs on delete cascade`,
      `create index spec_agents_conversations_parent
        on spec_agents_conversations (parent_key) where parent_key is not null`,

      `create table spec_agents_steps (
        run_key bigint not null references spec_agents_runs on delete cascade,
        index integer not null,
        provider text not null,
        model text not null,
        body text not null,
        created_at float8 not null,
        primary key (run_key, index)
      )`,

      // A row holds the events of one commit.
      `create table spec_agents_events (
        run_key bigint not null references spec_agents_runs on delete cascade,
        last_id float8 not null,
        body text not null,
        primary key (run_key, last_id)
      )`,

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
      `create index spec_agents_approvals_pending
        on spec_agents_approvals (tenant_id, expires_at) where status = 'pending'`,
      `create unique index spec_agents_approvals_current
        on spec_agents_approvals (call_id, tenant_id, owner_id) where is_current`,
      `create index spec_agents_approvals_usable
        on spec_agents_approvals (tenant_id, owner_id, tool) where run_key is null and status = 'approved'`,
      `create index spec_agents_approvals_unheeded
        on spec_agents_approvals (unheeded_since) where unheeded_since is not null`,
      `create index spec_agents_approvals_expiry on spec_agents_approvals (expires_at) where run_key is null`,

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
      `create index spec_agents_keys_expiry on spec_agents_keys (expires_at)`,

      ...auditTables,
      ...spendTables,
      ...attachmentsTables,
      ...notesTables,
      ...workflowTables
    ]
  }
]
