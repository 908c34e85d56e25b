import { createHash } from "node:crypto"
import { readFileSync } from "node:fs"
import { describe, expect, it, layer } from "@effect/vitest"
import { Array, Effect, Layer } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { AgentStore } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { type Migration, migrations } from "../src/internal/tables/migrations.ts"
import { runMigrations } from "../src/internal/tables/migrator.ts"
import { databases, serverUrl, throwawayUrl } from "./databases.ts"
import { all, approval, as, asAda, calling, event, forever, message, started, step } from "./fixtures.ts"

const emptied = SqlClient.use((sql) => Effect.andThen(sql`drop schema public cascade`, sql`create schema public`))

const tables = SqlClient.use(
  (sql) => sql<{ name: string }>`select tablename as name from pg_tables where schemaname = 'public' order by 1`
).pipe(Effect.map((rows) => rows.map(({ name }) => name)))

const start = (options?: Store.Options) => Effect.scoped(Layer.build(Store.layerSql(options)))

/** A start of a later release, which has one more migration. */
const startLater = (more: Pick<Migration, "additive" | "statements">, migrate = true) =>
  SqlClient.use((sql) => runMigrations(sql, [...migrations, { id: 999, name: "later", ...more }], { migrate }))

const refusal = <A, R>(starting: Effect.Effect<A, Error, R>) =>
  Effect.gen(function* () {
    const before = yield* tables
    const { message } = yield* Effect.flip(starting)
    expect(yield* tables).toEqual(before)
    return message
  })

it("a released migration never changes", () => {
  const digests = migrations.map((migration) => createHash("sha256").update(JSON.stringify(migration)).digest("hex"))
  expect(digests.slice(0, 1)).toEqual(["8bd20c27106b2b74d54d156d593c5c3359733f74cc2152c1249668c593991627"])
})

describe.each(databases)("$name", (database) => {
  layer(database.client)((it) => {
    it.effect("a start creates only tables with the store's prefix, and a second one keeps their rows", () =>
      Effect.gen(function* () {
        yield* emptied
        yield* Effect.provide(started(), Store.layerSql())
        expect((yield* tables).filter((name) => !name.startsWith("spec_agents_"))).toEqual([])
        for (const migrate of [true, false]) {
          const run = yield* Effect.provide(
            AgentStore.use(({ runs }) => runs.get("run")),
            Store.layerSql({ migrate })
          )
          expect(run.status).toBe("running")
        }
      }).pipe(asAda)
    )

    it.effect("with migrate: false, a database that is empty or behind is refused untouched", () =>
      Effect.gen(function* () {
        yield* emptied
        expect(yield* refusal(start({ migrate: false }))).toMatch(/lacks the store's migration 1 .*migrate: true/)
        yield* start()
        const later = startLater({ additive: true, statements: ["create table spec_agents_later ()"] }, false)
        expect(yield* refusal(later)).toContain("migration 999 (later)")
      })
    )

    it.effect("a later migration that is not additive is refused untouched", () =>
      Effect.gen(function* () {
        yield* emptied
        yield* startLater({ additive: false, statements: ["drop table spec_agents_steps"] })
        for (const migrate of [true, false]) {
          expect(yield* refusal(start({ migrate }))).toMatch(/999 \(later\) from a later release.*Upgrade/)
        }
      })
    )

    it.effect("after a later additive migration, this release goes on and starts again", () =>
      Effect.gen(function* () {
        yield* emptied
        const work = Effect.gen(function* () {
          const { commit, run, runs } = yield* started()
          yield* commit({ leaseUntil: 0, message: message(2), step: step(1), approvals: [approval("a")] })
          expect((yield* runs.claim(run)).messages).toHaveLength(2)
        }).pipe(asAda, Effect.provide(Store.layerSql()))
        yield* work
        const statements = (yield* tables).map((name) => `alter table ${name} add extra integer not null default 0`)
        yield* startLater({ additive: true, statements })
        yield* work
      })
    )

    it.effect("a migration that fails leaves nothing behind", () =>
      Effect.gen(function* () {
        yield* emptied
        expect(yield* refusal(startLater({ additive: true, statements: ["select 1 / 0"] }))).toContain(
          "division by zero"
        )
      })
    )

    it.effect("the rows that release 0.1 wrote are still read", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        yield* emptied
        yield* runMigrations(sql, migrations.slice(0, 1), { migrate: true })
        const rows = readFileSync(new URL("rows-0.1.sql", import.meta.url), "utf8")
        for (const statement of rows.split(";\n").slice(0, -1)) yield* sql.unsafe(statement)

        const { approvals, conversations, keys, runs } = yield* Effect.provide(AgentStore, Store.layerSql())
        const owner = { tenantId: "acme", id: "ada\0" }
        const text = "\ufeffa\0\ud800"
        expect(yield* as(owner)(all(conversations.list))).toEqual([
          { id: "chat", agent: "desk", metadata: { text }, createdAt: 1, updatedAt: 2 }
        ])
        expect(yield* as(owner)(keys.get("k"))).toEqual({
          key: "k",
          fingerprint: "f",
          answer: { text },
          leaseUntil: 5,
          expiresAt: forever
        })
        const { runId: _run, agent: _agent, ...outside } = approval("b", { owner, decider: "approver" })
        // No audit record of it says which arguments may be shown.
        const secrets = [["amount"]]
        expect(yield* as(owner)(approvals.ask({ ...outside, id: "new" }))).toStrictEqual({ ...outside, secrets })
        expect(yield* as(owner)(runs.events("run", 0))).toEqual([event(1), event(2)])
        expect(yield* as(owner)(runs.claim({ id: "run", epoch: 1, leaseUntil: forever }))).toMatchObject({
          run: { conversationId: "chat", agent: "desk", text, usage: step(1).usage, lastEventId: 2, createdAt: 2 },
          messages: [{ ...calling(1, "open"), provider: "scripted" }, message(2, { callId: "call", note: text })],
          started: ["open"],
          steps: [step(1)],
          approvals: [approval("a", { owner, status: "denied", decision: { by: "grace", at: 7, reason: text } })]
        })
      })
    )
  })
})

describe.skipIf(!serverUrl)("on a server", () => {
  for (const isolation of ["read committed", "serializable"]) {
    it.live(`several pools start at once on an empty database whose default is ${isolation}`, () =>
      Effect.gen(function* () {
        const setting = `-c default_transaction_isolation=${isolation.replace(" ", "\\ ")}`
        const url = `${yield* throwawayUrl}?options=${encodeURIComponent(setting)}`
        const applied = SqlClient.use((sql) => sql`select id from spec_agents_migrations`)
        const starts = Array.makeBy(6, () => Effect.provide(applied, Store.layerPostgres({ url })))
        for (const rows of yield* Effect.all(starts, { concurrency: "unbounded" })) {
          expect(rows).toHaveLength(migrations.length)
        }
      })
    )
  }

  it.live("a start on a database that is up to date writes nothing", () =>
    Effect.gen(function* () {
      const url = yield* throwawayUrl
      const readOnly = Store.layerPostgres({
        url: `${url}?options=${encodeURIComponent("-c default_transaction_read_only=on")}`
      })
      const list = asAda(AgentStore.use(({ conversations }) => all(conversations.list)))
      expect((yield* Effect.flip(Effect.provide(list, readOnly))).message).toContain("a role that may create tables")
      yield* Effect.provide(list, Store.layerPostgres({ url }))
      expect(yield* Effect.provide(list, readOnly)).toEqual([])
    })
  )
})
