import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { ConversationRepository } from "effect-spec-agents/agent"
import { toText } from "./columns.ts"
import { lockIdleConversation } from "./locks.ts"
import { type ConversationRow, conversationRows, type Keyed, messageRows } from "./rows.ts"
import { found, own, page, scoped, transaction } from "./statements.ts"

export const makeConversations = (sql: SqlClient): ConversationRepository => ({
  create: ({ id, agent, metadata }) =>
    scoped(({ tenant, owner, now }) =>
      sql<ConversationRow>`
        insert into spec_agents_conversations (tenant_id, owner_id, id, agent, metadata, created_at, updated_at)
        values (${tenant}, ${owner}, ${toText(id)}, ${toText(agent)}, ${JSON.stringify(metadata)}, ${now}, ${now})
        returning ${conversationRows.columns}`.pipe(Effect.map(([row]) => conversationRows.decode(row!)))
    ),

  get: (id) =>
    scoped((caller) =>
      found(
        "conversation",
        sql<ConversationRow>`
          select ${conversationRows.columns} from spec_agents_conversations where ${own(sql, caller, id)}`
      ).pipe(Effect.map(conversationRows.decode))
    ),

  list: scoped(({ tenant, owner }) =>
    Effect.succeed(
      page(
        sql,
        conversationRows,
        sql`spec_agents_conversations where tenant_id = ${tenant} and owner_id = ${owner}`,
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
      lockIdleConversation(sql, caller, id).pipe(
        Effect.flatMap(({ key }) => sql`delete from spec_agents_conversations where key = ${key}`),
        Effect.asVoid,
        transaction(sql)
      )
    )
})
