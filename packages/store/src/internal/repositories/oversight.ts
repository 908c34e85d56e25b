import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import {
  conversationIsEmpty,
  handOverNotices,
  OverseenConversation,
  OverseenRun,
  type OversightRepository,
  whose
} from "#agent"
import { fromText, toText } from "../query/columns.ts"
import { matching } from "../query/filters.ts"
import { lockIdleRuns } from "../query/locks.ts"
import { reader } from "../query/reader.ts"
import { type Caller, found, own, page, scoped, transaction } from "../query/statements.ts"
import { shutOut } from "./openRuns.ts"
import { notify } from "./outbox.ts"
import { type Keyed, type MessageRow, messageRow, messageRows } from "./rows.ts"

interface Row {
  readonly id: string
  readonly owner_id: string
  readonly agent: string
  readonly created_at: number
}

type ConversationRow = Row & Pick<OverseenConversation, "status"> & { updated_at: number; is_listed: boolean }
type RunRow = Row & Pick<OverseenRun, "status"> & { conversation_id: string; master: string | null }

const common = (row: Row) => ({
  id: fromText(row.id),
  ownerId: fromText(row.owner_id),
  agent: fromText(row.agent),
  createdAt: row.created_at
})

const conversationRows = reader(OverseenConversation, {
  table: "spec_agents_conversations",
  key: ["key"],
  columns: "id, owner_id, agent, answered as status, is_listed, created_at, updated_at",
  toRecord: (row: ConversationRow) => ({
    ...common(row),
    status: row.status,
    isListed: row.is_listed,
    updatedAt: row.updated_at
  })
})

const runRows = reader(OverseenRun, {
  table: "spec_agents_runs",
  key: ["key"],
  columns: `id, owner_id, agent, master, status, created_at,
    (select c.id from spec_agents_conversations c where c.key = conversation_key) as conversation_id`,
  toRecord: (row: RunRow) => ({
    ...common(row),
    status: row.status,
    conversationId: fromText(row.conversation_id),
    ...(row.master !== null && { master: JSON.parse(row.master) })
  })
})

export const makeOversight = (sql: SqlClient): OversightRepository => {
  const named = ({ tenant }: Caller, id: string) => sql`id = ${toText(id)} and tenant_id = ${tenant}`

  return {
    conversations: ({ ownerId, agent, status, ...period }) =>
      scoped(({ tenant }) => {
        const where = matching(sql, { owner_id: ownerId, agent, answered: status }, "updated_at", period)
        const from = sql`spec_agents_conversations where tenant_id = ${tenant} and is_listed and ${where}`
        // Ties go as in the index that serves the filter, or the planner would walk everyone's to find one owner's.
        const tie = ownerId === undefined ? sql`key desc` : sql`id`
        return Effect.succeed(page(sql, conversationRows, from, sql`updated_at desc, ${tie}`))
      }),

    conversation: (id) =>
      scoped((caller) =>
        found(
          "conversation",
          sql<ConversationRow>`
            select ${conversationRows.columns} from spec_agents_conversations where ${own(sql, caller, id)}`
        ).pipe(Effect.flatMap(conversationRows.decode))
      ),

    interject: (id, from, what) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          const { key, agent, status } = yield* found(
            "conversation",
            sql<Keyed & ConversationRow>`
              select ${conversationRows.columns} from spec_agents_conversations
              where ${own(sql, caller, id)} for no key update`
          )
          if (status !== from) return undefined
          for (const run of yield* lockIdleRuns(sql, caller, sql`conversation_key = ${key}`)) yield* shutOut(sql, run)
          const { now } = caller
          const { body } = messageRow({ ...what, seq: 0, runId: "", createdAt: now })
          const [row] = yield* sql<MessageRow>`
            with changed as (
              update spec_agents_conversations set answered = ${what.becomes ?? from}, updated_at = ${now}
              where key = ${key})
            insert into spec_agents_messages (conversation_key, seq, run_id, body, created_at)
            select conversation_key, seq + 1, run_id, ${body}::text, ${now}::float8 from spec_agents_messages
            where conversation_key = ${key} order by seq desc limit 1
            returning ${messageRows.columns}`
          if (!row) return yield* conversationIsEmpty()
          const owner = whose({ tenantId: fromText(caller.tenant), id: fromText(caller.owner) })
          const notices = handOverNotices(what, { ...owner, agent: fromText(agent), conversationId: id })
          if (notices.length > 0) yield* notify(sql, notices)
          return yield* messageRows.decode(row)
        }, transaction(sql))
      ),

    runs: ({ ownerId, agent, status, conversationId, ...period }) =>
      scoped((caller) => {
        const where = matching(sql, { owner_id: ownerId, agent, status }, "created_at", period)
        const isInside =
          conversationId === undefined
            ? sql`true`
            : sql`conversation_key in (select key from spec_agents_conversations where ${named(caller, conversationId)})`
        const from = sql`
          spec_agents_runs
          where tenant_id = ${caller.tenant} and created_at > '-infinity' and ${where} and ${isInside}`
        return Effect.succeed(page(sql, runRows, from, sql`created_at desc, key desc`))
      }),

    run: (id) =>
      scoped((caller) =>
        found("run", sql<RunRow>`select ${runRows.columns} from spec_agents_runs where ${named(caller, id)}`).pipe(
          Effect.flatMap(runRows.decode)
        )
      ),

    family: (id) =>
      scoped((caller) =>
        sql<MessageRow>`
          with recursive above as (
            select key, parent_key from spec_agents_conversations where ${own(sql, caller, id)}
            union all
            select c.key, c.parent_key from above
            join spec_agents_runs r on r.key = above.parent_key
            join spec_agents_conversations c on c.key = r.conversation_key),
          below as (
            select key from above where parent_key is null
            union all
            select c.key from below
            join spec_agents_runs r on r.conversation_key = below.key
            join spec_agents_conversations c on c.parent_key = r.key)
          select ${messageRows.columns} from spec_agents_messages
          where conversation_key = any (array(select key from below))`.pipe(Effect.flatMap(messageRows.decodeAll))
      )
  }
}
