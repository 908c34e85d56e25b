import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { Blobs } from "effect-spec-agents/agent"
import { Conversation, type ConversationRepository } from "#agent"
import { type HasBlob, releaseBlobs } from "./attachmentsBlobs.ts"
import { cancelLocked } from "./cancellation.ts"
import { fromText, toText } from "../query/columns.ts"
import { lockIdleConversation } from "../query/locks.ts"
import { frequent } from "../query/prepared.ts"
import { reader } from "../query/reader.ts"
import { type Keyed, messageRows } from "./rows.ts"
import { found, own, page, scoped, transaction } from "../query/statements.ts"

interface ConversationRow {
  readonly id: string
  readonly agent: string
  readonly metadata: string
  readonly created_at: number
  readonly updated_at: number
}

const conversationRows = reader(Conversation, {
  table: "spec_agents_conversations",
  key: ["key"],
  columns: "id, agent, metadata, created_at, updated_at",
  toRecord: (row: ConversationRow) => ({
    id: fromText(row.id),
    agent: fromText(row.agent),
    metadata: JSON.parse(row.metadata),
    createdAt: row.created_at,
    updatedAt: row.updated_at
  })
})

export const makeConversations = (sql: SqlClient, blobs: Blobs): ConversationRepository => ({
  create: ({ id, agent, metadata, isListed = true }) =>
    scoped(({ tenant, owner, now }) =>
      sql<ConversationRow>`
        insert into spec_agents_conversations
          (tenant_id, owner_id, id, agent, metadata, is_listed, created_at, updated_at)
        values (${tenant}, ${owner}, ${toText(id)}, ${toText(agent)}, ${JSON.stringify(metadata)}, ${isListed},
          ${now}, ${now})
        returning ${conversationRows.columns}`.pipe(
        frequent,
        Effect.flatMap(([row]) => conversationRows.decode(row!))
      )
    ),

  get: (id) =>
    scoped((caller) =>
      found(
        "conversation",
        sql<ConversationRow>`
          select ${conversationRows.columns} from spec_agents_conversations where ${own(sql, caller, id)}`
      ).pipe(Effect.flatMap(conversationRows.decode))
    ),

  list: scoped(({ tenant, owner }) =>
    Effect.succeed(
      page(
        sql,
        conversationRows,
        sql`spec_agents_conversations where tenant_id = ${tenant} and owner_id = ${owner} and is_listed`,
        sql`updated_at desc, id`
      )
    )
  ),

  messages: (id) =>
    scoped((caller) =>
      found("conversation", sql<Keyed>`select key from spec_agents_conversations where ${own(sql, caller, id)}`).pipe(
        Effect.map(({ key }) =>
          page(sql, messageRows, sql`spec_agents_messages where conversation_key = ${key}`, sql`seq`)
        )
      )
    ),

  remove: (id) =>
    scoped((caller) =>
      Effect.gen(function* () {
        const { key, openRuns } = yield* lockIdleConversation(sql, caller, id)
        for (const run of openRuns) yield* cancelLocked(sql, run)
        const used = sql`key in (select attachment_key from spec_agents_attachment_uses where conversation_key = ${key})`
        // Locked, or two conversations that go at once would each leave a shared attachment to the other.
        const attached = yield* sql`select 1 from spec_agents_attachments where ${used} order by key for update`
        const unshared = sql<HasBlob>`
          delete from spec_agents_attachments a where ${used} and not exists (
            select from spec_agents_attachment_uses where attachment_key = a.key and conversation_key <> ${key})
          returning blob_id`
        const deleted = attached.length > 0 ? yield* unshared : []
        yield* sql`delete from spec_agents_conversations where key = ${key}`
        return deleted
      }).pipe(
        transaction(sql),
        Effect.flatMap((deleted) => releaseBlobs(sql, blobs, deleted))
      )
    )
})
