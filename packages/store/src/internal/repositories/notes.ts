import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import { Note, type NoteRepository, noteRules, NoteSummary } from "#agent"
import { maskAuditedNotes } from "../tables/auditedNotes.ts"
import { fromText, toText } from "../query/columns.ts"
import { reader } from "../query/reader.ts"
import { type Caller, found, page, scoped, transaction } from "../query/statements.ts"

interface SummaryRow {
  readonly agent: string
  readonly name: string
  readonly excerpt: string
  readonly size: number
  readonly is_untrusted: boolean
  readonly updated_at: number
}

type NoteRow = SummaryRow & { readonly content: string }

const toSummary = (row: SummaryRow): NoteSummary => ({
  agent: fromText(row.agent),
  name: fromText(row.name),
  excerpt: fromText(row.excerpt),
  size: row.size,
  ...(row.is_untrusted && { untrusted: true }),
  updatedAt: row.updated_at
})

const summary = {
  table: "spec_agents_notes",
  key: ["key"],
  columns: "agent, name, excerpt, size, is_untrusted, updated_at"
}

const summaries = reader(NoteSummary, { ...summary, toRecord: toSummary })

const notes = reader(Note, {
  ...summary,
  columns: `${summary.columns}, content`,
  toRecord: (row: NoteRow) => ({ ...toSummary(row), text: fromText(row.content) })
})

export const makeNotes = (sql: SqlClient): NoteRepository => {
  const matching = ({ tenant, owner }: Caller, agent?: string, name?: string) =>
    sql.and([
      sql`tenant_id = ${tenant} and owner_id = ${owner}`,
      ...(agent === undefined ? [] : [sql`agent = ${toText(agent)}`]),
      ...(name === undefined ? [] : [sql`name = ${toText(name)}`])
    ])

  const whole = (caller: Caller, agent: string, name?: string) =>
    sql<NoteRow>`select ${notes.columns} from spec_agents_notes where ${matching(caller, agent, name)} order by name`

  return {
    write: ({ agent, name, text, untrusted }) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          const { excerpt, size } = noteRules.summarize(text)
          // The rows that two writers would add cannot be locked, so they take turns by name.
          const turn = JSON.stringify(["spec_agents_notes", caller.tenant, caller.owner, toText(agent)])
          yield* sql`select 1 from pg_advisory_xact_lock(hashtextextended(${turn}, 0))`
          const others = yield* sql`
            select 1 from spec_agents_notes where ${matching(caller, agent)} and name <> ${toText(name)}`
          const refusal = noteRules.refusal(size, others.length)
          if (refusal) return yield* refusal
          const key = { tenant_id: caller.tenant, owner_id: caller.owner, agent: toText(agent), name: toText(name) }
          const row = {
            excerpt: toText(excerpt),
            size,
            content: toText(text),
            is_untrusted: untrusted === true,
            updated_at: caller.now
          }
          yield* sql`
            insert into spec_agents_notes ${sql.insert({ ...key, ...row })}
            on conflict (tenant_id, owner_id, agent, name) do update set ${sql.update(row)}`
          return { agent, name, excerpt, size, ...(untrusted && { untrusted }), updatedAt: caller.now }
        }, transaction(sql))
      ),
    approve: ({ agent, name, text }) =>
      scoped((caller) =>
        Effect.map(
          sql`update spec_agents_notes set is_untrusted = false
            where ${matching(caller, agent, name)} and content = ${toText(text)} returning 1`,
          (rows) => rows.length > 0
        )
      ),
    get: (agent, name) => scoped((caller) => Effect.flatMap(found("note", whole(caller, agent, name)), notes.decode)),
    all: (agent) => scoped((caller) => Effect.flatMap(whole(caller, agent), notes.decodeAll)),
    list: (agent) =>
      scoped((caller) =>
        Effect.succeed(page(sql, summaries, sql`spec_agents_notes where ${matching(caller, agent)}`, sql`agent, name`))
      ),
    erase: ({ agent, name }) =>
      scoped((caller) =>
        sql`delete from spec_agents_notes where ${matching(caller, agent, name)} returning 1`.pipe(
          Effect.map((rows) => rows.length),
          Effect.tap(sql`${sql.literal(maskAuditedNotes)} and ${matching(caller)}`),
          transaction(sql)
        )
      )
  }
}
