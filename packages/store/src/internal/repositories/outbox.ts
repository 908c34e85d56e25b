import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import { Delivery, type Notice, type OutboxRepository } from "#agent"
import { fromText, toText } from "../query/columns.ts"
import { reader } from "../query/reader.ts"
import { found, page, scoped, standalone, transaction } from "../query/statements.ts"

interface Row {
  readonly id: string
  readonly destination: string
  readonly agent: string | null
  readonly conversation_id: string | null
  readonly body: string
  readonly attempts: number
  readonly due_at: number | null
  readonly error: string | null
  readonly created_at: number
}

const deliveryRows = reader(Delivery, {
  table: "spec_agents_notifications",
  key: ["key"],
  columns: "id, destination, agent, conversation_id, body, attempts, due_at, error, created_at",
  toRecord: (row: Row) => {
    const { type, data } = JSON.parse(row.body)
    const ofRun = row.agent !== null && { agent: fromText(row.agent), conversationId: fromText(row.conversation_id!) }
    return {
      id: row.id,
      destination: fromText(row.destination),
      notice: { type, data: { ...ofRun, ...data } },
      attempts: row.attempts,
      ...(row.due_at !== null && { dueAt: row.due_at }),
      ...(row.error !== null && { error: fromText(row.error) }),
      createdAt: row.created_at
    }
  }
})

/** Adds notices for the destinations that take them, if `condition` holds. It can be a CTE of the statement that causes them. */
export const insertNotices = (
  sql: SqlClient,
  notices: ReadonlyArray<Notice>,
  now: number,
  condition: Fragment = sql`true`
): Fragment => {
  const rows = notices.map((notice) => ({
    tenant_id: toText(notice.data.tenantId ?? ""),
    owner_id: toText(notice.data.ownerId),
    run_id: notice.data.runId && toText(notice.data.runId),
    type: notice.type,
    body: JSON.stringify(notice)
  }))
  return sql`
    insert into spec_agents_notifications
      (tenant_id, owner_id, id, destination, agent, conversation_id, body, due_at, created_at)
    select n.tenant_id, n.owner_id, gen_random_uuid(), d.key, r.agent,
      (select id from spec_agents_conversations where key = r.conversation_key), n.body, ${now}::float8, ${now}::float8
    from json_to_recordset(${JSON.stringify(rows)}::text::json)
      as n (tenant_id text, owner_id text, run_id text, type text, body text)
    join spec_agents_destinations d on n.type = any (d.types) and d.expires_at > ${now}
    left join lateral (
      select agent, conversation_key, master from spec_agents_runs
      where id = n.run_id and tenant_id = n.tenant_id and owner_id = n.owner_id limit 1) r on true
    where (n.type <> 'run.ended' or r.master is null) and ${condition}`
}

/** The same as a statement of its own, for a transaction that has caused them. */
export const notify = (sql: SqlClient, notices: ReadonlyArray<Notice>): Effect.Effect<void, SqlError> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) => Effect.asVoid(sql`${insertNotices(sql, notices, now)}`))

/** The condition for a delivery that is dead, or whose destination no server has named for long. */
export const isUndeliverable = (sql: SqlClient, now: number): Fragment => sql`(due_at is null
  or not exists (select from spec_agents_destinations d where d.key = destination and d.expires_at > ${now}))`

export const makeOutbox = (sql: SqlClient): OutboxRepository => {
  const { columns, decode, decodeSound } = deliveryRows
  return {
    subscribe: (destination, types, until) =>
      standalone(sql`
        insert into spec_agents_destinations values (${toText(destination)}, ${types}::text[], ${until})
        on conflict (key) do update set types = excluded.types, expires_at = excluded.expires_at`).pipe(Effect.asVoid),

    add: (notice) => standalone(notify(sql, [notice])),

    take: (destination, limit, until) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) =>
        standalone(sql<Row>`
          with taken as (
            update spec_agents_notifications set attempts = attempts + 1, due_at = ${until}
            where key = any (array(
              select key from spec_agents_notifications where destination = ${toText(destination)} and due_at <= ${now}
              order by due_at, key limit ${limit} for update skip locked))
            returning ${columns})
          select * from taken order by key`)
      ).pipe(Effect.flatMap(decodeSound)),

    delivered: (id) => Effect.asVoid(standalone(sql`delete from spec_agents_notifications where id = ${toText(id)}`)),

    failed: ({ id, attempts }, error, dueAt) =>
      standalone(sql`
        update spec_agents_notifications set error = ${toText(error)}, due_at = ${dueAt ?? null}::float8
        where id = ${toText(id)} and attempts = ${attempts}`).pipe(Effect.asVoid),

    list: ({ status, destination }) =>
      scoped(({ tenant }) => {
        const where = sql.and([
          sql`tenant_id = ${tenant}`,
          ...(status === undefined ? [] : [status === "dead" ? sql`due_at is null` : sql`due_at is not null`]),
          ...(destination === undefined ? [] : [sql`destination = ${toText(destination)}`])
        ])
        return Effect.succeed(page(sql, deliveryRows, sql`spec_agents_notifications where ${where}`, sql`key`))
      }),

    revive: (id) =>
      scoped(({ tenant, now }) =>
        found(
          "notification",
          sql<Row>`
            update spec_agents_notifications set attempts = 0, due_at = ${now}
            where id = ${toText(id)} and tenant_id = ${tenant} returning ${columns}`
        ).pipe(Effect.flatMap(decode), transaction(sql))
      )
  }
}
