import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import { Memory, type Note, type NoteRepository, type NoteSummary } from "effect-spec-agents/agent"
import { fromText, toText } from "./columns.ts"
import { type Caller, found, page, type Reader, scoped, transaction } from "./statements.ts"

interface SummaryRow {
  readonly agent: string
  readonly name: string
  readonly excerpt: string
  readonly size: number
  readonly updated_at: number
}

export const makeNotes = (sql: SqlClient): NoteRepository => {
  const summaries: Reader<SummaryRow, NoteSummary> = {
    columns: sql`agent, name, excerpt, size, updated_at`,
    decode: ({ agent, name, excerpt, size, updated_at: updatedAt }) => ({
      agent: fromText(agent),
      name: fromText(name),
      excerpt: fromText(excerpt),
      size,
      updatedAt
    })
  }

  const matching = ({ tenant, owner }: Caller, agent?: string, name?: string) =>
    sql.and([
      sql`tenant_id = ${tenant} and owner_id = ${owner}`,
      ...(agent === undefined ? [] : [sql`agent = ${toText(agent)}`]),
      ...(name === undefined ? [] : [sql`name = ${toText(name)}`])
    ])

  const whole = (caller: Caller, agent: string, name?: string) =>
    Effect.map(
      sql<SummaryRow & { content: string }>`
        select ${summaries.columns}, content from spec_agents_notes where ${matching(caller, agent, name)} order by name`,
      (rows) => rows.map((row): Note => ({ ...summaries.decode(row), text: fromText(row.content) }))
    )

  return {
    write: ({ agent, name, text }) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          const { excerpt, size } = Memory.rules.summarize(text)
          // The rows that two writers would add cannot be locked, so they take turns by name.
          const turn = JSON.stringify(["spec_agents_notes", caller.tenant, caller.owner, toText(agent)])
          yield* sql`select 1 from pg_advisory_xact_lock(hashtextextended(${turn}, 0))`
          const others = yield* sql`
            select 1 from spec_agents_notes where ${matching(caller, agent)} and name <> ${toText(name)}`
          const refusal = Memory.rules.refusal(size, others.length)
          if (refusal) return yield* refusal
          const key = { tenant_id: caller.tenant, owner_id: caller.owner, agent: toText(agent), name: toText(name) }
          const row = { excerpt: toText(excerpt), size, content: toText(text), updated_at: caller.now }
          yield* sql`
            insert into spec_agents_notes ${sql.insert({ ...key, ...row })}
            on conflict (tenant_id, owner_id, agent, name) do update set ${sql.update(row)}`
          return { agent, name, excerpt, size, updatedAt: caller.now }
        }, transaction(sql))
      ),
    get: (agent, name) => scoped((caller) => found("note", whole(caller, agent, name))),
    all: (agent) => scoped((caller) => whole(caller, agent)),
    list: (agent) =>
      scoped((caller) =>
        Effect.succeed(page(sql, summaries, sql`spec_agents_notes where ${matching(caller, agent)}`, sql`agent, name`))
      ),
    erase: ({ agent, name }) =>
      scoped((caller) =>
        sql`delete from spec_agents_notes where ${matching(caller, agent, name)} returning 1`.pipe(
          Effect.map((rows) => rows.length),
          transaction(sql)
        )
      )
  }
}
