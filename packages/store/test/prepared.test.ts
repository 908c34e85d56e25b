import { once } from "node:events"
import * as Net from "node:net"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, Schema, Stream } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Permission, ServiceSpec } from "effect-spec-agents"
import { Agent } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { SpecToolset } from "effect-spec-agents/tools"
import { query } from "../../orm/src/internal/query.ts"
import { replanAfter } from "../src/internal/connection/preparing.ts"
import { serverUrl, throwawayUrl } from "./databases.ts"
import { started } from "./fixtures.ts"
import { pgbouncer, pooled } from "./pgbouncer.ts"
import { rowsReadBy, stopAutovacuum } from "./rowsRead.ts"

class Count extends ServiceSpec<Count>()("count", {
  description: "Count one more.",
  reads: { id: Schema.String },
  destructive: false
})
  .instance(({ id }) =>
    SqlClient.use((sql) => Effect.map(sql`select * from counters where id = ${id} for update`, ([row]) => row))
  )
  .permissions(Permission.SignedIn)
  .service(({ args }) =>
    SqlClient.use((sql) => sql`update counters set n = n + 1 where id = ${args.id} returning *`)
  ) {}

const agent = Agent.make("clerk", { toolsets: [SpecToolset.make({ count: Count })] })

/** A run that writes once in each round. */
const run = (rounds = 1) =>
  Effect.suspend(() => {
    const calls = Array(rounds).fill({ calls: [{ name: "count", arguments: { id: "1" } }] })
    return Effect.provide(agent.handle("Count."), scriptedModel([...calls, "Done."]).layer)
  })

const send = (text: string) => SqlClient.use((sql) => sql.unsafe(text))
const counted = Effect.map(send("select n from counters"), ([row]) => row!.n)
const prepared = Effect.map(send("select statement from pg_prepared_statements"), (rows) =>
  rows.map(({ statement }) => statement).join("\n")
)

/** Adds 3,000 runs to the conversation of the run that has been `started`. */
const addRuns = (status: string) =>
  send(`
    insert into spec_agents_runs
      (conversation_key, tenant_id, owner_id, id, agent, first_seq, status, epoch, lease_until, body, created_at)
    select key, tenant_id, owner_id, '${status}' || n, agent, 1, '${status}', 1, 0, '{}', 0
    from spec_agents_conversations, generate_series(1, 3000) n`)

/** On one connection unless told otherwise, so that every statement meets the same session. */
const rule = (name: string, body, { through = Effect.succeed<string>, ...options } = {}) =>
  it.live(name, () =>
    Effect.gen(function* () {
      const store = Store.layerPostgres({ url: yield* through(yield* throwawayUrl), maxConnections: 1, ...options })
      yield* send("create table counters as select '1' as id, 0 as n").pipe(
        Effect.andThen(Effect.gen(body)),
        Effect.provide([Layer.provideMerge(Count.layer, store), layerPrincipal("ada"), Logger.layer([])])
      )
    })
  )

let trips = 0

const countingTrips = Effect.fnUntraced(function* (url: string) {
  const { hostname, port } = new URL(url)
  let opened = 0
  const server = Net.createServer((client) => {
    const database = Net.connect(Number(port), hostname)
    // The first is the pool's. Leases have their own, and keep their own time.
    if (++opened === 1) client.on("data", () => trips++)
    client.on("error", () => database.destroy()).pipe(database)
    database.on("error", () => client.destroy()).pipe(client)
  })
  yield* Effect.acquireRelease(
    Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening")),
    () => Effect.sync(() => server.close())
  )
  const host = `127.0.0.1:${(server.address() as Net.AddressInfo).port}`
  return Object.assign(new URL(url), { host, search: "sslmode=disable" }).href
})

describe.skipIf(!serverUrl)("the store's own pool", () => {
  rule("prepares a run's statements, and none of the app's", function* () {
    yield* run()
    yield* query("select id from counters", [])
    expect(yield* prepared).toMatch(/spec_agents_steps/)
    expect(yield* prepared).not.toMatch(/counters/)
  })

  rule(
    "prepares the app's statements too when told to",
    function* () {
      yield* run()
      expect(yield* prepared).toMatch(/counters/)
    },
    { prepare: true }
  )

  rule(
    "prepares nothing when told not to",
    function* () {
      yield* run()
      expect(yield* prepared).toBe("")
    },
    { prepare: false }
  )

  rule("goes on through migrations of the app's tables and of its own", function* () {
    // From its sixth use, a statement keeps its plan too.
    yield* Effect.replicateEffect(run(3), 2)
    yield* send("alter table counters add note text, alter id type integer using id::integer")
    for (const table of ["conversations", "runs", "steps", "messages", "events", "audit", "spend"])
      yield* send(`alter table spec_agents_${table} add later text not null default ''`)
    expect((yield* run(2)).text).toBe("Done.")
    expect(yield* counted).toBe(8)
  })

  rule("soon drops a plan that was made while the tables were tiny, with no analyze to help", function* () {
    const { commit } = yield* Effect.andThen(stopAutovacuum, started())
    yield* Effect.andThen(send("analyze"), Effect.replicateEffect(commit({}), 10))
    yield* addRuns("completed")
    expect(yield* rowsReadBy(commit({}))).toBeGreaterThan(3000)
    yield* SqlClient.use((sql) => sql.withTransaction(Effect.replicateEffect(commit({}), replanAfter)))
    expect(yield* rowsReadBy(commit({}))).toBeLessThan(100)
  })

  rule("finds a run by its id, though none was open when the table was last analyzed", function* () {
    const { commit } = yield* Effect.andThen(stopAutovacuum, started())
    yield* addRuns("completed")
    yield* Effect.andThen(
      send("update spec_agents_runs set status = 'failed' where id = 'run'"),
      send("vacuum analyze")
    )
    yield* send("update spec_agents_runs set status = 'running' where id = 'run'")
    yield* addRuns("awaiting_approval")
    expect(yield* rowsReadBy(commit({}))).toBeLessThan(10)
  })

  rule("prepares no more once a session has forgotten a statement, and the write is still made once", function* () {
    yield* run()
    yield* send("deallocate all")
    expect((yield* run()).text).toBe("Done.")
    expect(yield* counted).toBe(2)
    yield* send("deallocate all")
    yield* run()
    expect(yield* prepared).toBe("")
  })

  if (pgbouncer)
    rule(
      "prepares nothing behind a pooler, where runs at once all write",
      function* () {
        yield* Effect.replicateEffect(run(2), 6, { concurrency: "unbounded" })
        expect(yield* counted).toBe(12)
        expect(yield* Effect.replicateEffect(prepared, 4)).toEqual(["", "", "", ""])
      },
      { through: pooled, maxConnections: 10 }
    )

  rule(
    "takes three round trips for a run, and five more for each round that looks up and writes",
    function* () {
      yield* run()
      const tripsOf = (rounds: number) => Effect.suspend(() => ((trips = 0), Effect.map(run(rounds), () => trips)))
      expect([yield* tripsOf(0), yield* tripsOf(2)]).toEqual([3, 13])
    },
    { through: countingTrips }
  )

  rule("rolls back a transaction's first statements, however they are sent", function* () {
    const sql = yield* SqlClient
    const text = "update counters set n = n + 1 returning n"
    const write = sql.unsafe(text)
    const ways: Array<Effect.Effect<unknown, unknown, SqlClient>> = [
      write,
      write.raw,
      write.values,
      write.unprepared,
      write.valuesUnprepared,
      Stream.runDrain(write.stream),
      sql.batch([write, write]),
      sql.withTransaction(write),
      query(text, [])
    ]
    for (const first of [...ways, Effect.all(ways, { concurrency: "unbounded" })]) {
      const undone = sql.withTransaction(Effect.flatMap(Effect.andThen(first, counted), Effect.fail))
      expect(yield* Effect.flip(undone)).toBeGreaterThan(0)
      expect(yield* counted).toBe(0)
    }
  })

  rule(
    "fails with the statement's own error where the session ends inside a savepoint, and then goes on",
    function* () {
      const sql = yield* SqlClient
      const text = "select pg_terminate_backend(pg_backend_pid())"
      for (const ending of [send(text), query(text, [])]) {
        const cause = yield* Effect.flip(Effect.sandbox(sql.withTransaction(sql.withTransaction(ending))))
        expect(cause.reasons).toMatchObject([{ _tag: "Fail", error: { reason: { cause: { code: "57P01" } } } }])
        expect(yield* counted).toBe(0)
      }
    }
  )

  rule("goes on after a savepoint in which a connection to another server was lost", function* () {
    const sql = yield* SqlClient
    const foreign = sql.withTransaction(send("do $$ begin raise connection_failure; end $$"))
    yield* sql.withTransaction(Effect.andThen(Effect.flip(foreign), send("update counters set n = 1")))
    expect(yield* counted).toBe(1)
  })

  rule("commits nothing after a first statement that failed, even if the app goes on", function* () {
    const sql = yield* SqlClient
    for (const first of ["select 1 / 0", "nonsense"]) {
      const heedless = Effect.forEach([first, "update counters set n = 1"], (text) => Effect.ignore(send(text)))
      expect((yield* Effect.flip(sql.withTransaction(heedless))).message).toMatch(/aborted transaction/)
      expect(yield* counted).toBe(0)
    }
  })
})
