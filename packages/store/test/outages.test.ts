import { PgClient } from "@effect/sql-pg"
import { describe, expect, it } from "@effect/vitest"
import { Array, Cause, Deferred, Effect, Exit, Fiber, Layer, Logger, Redacted, Schedule, Schema, Scope } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Permission, RowSecurity, SelectorSpec, ServiceSpec, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, RunLimits } from "effect-spec-agents/agent"
import { RunsApi } from "effect-spec-agents/http"
import { Store } from "effect-spec-agents/store"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { startSwitchboard } from "../../../scripts/chaos/switchboard.ts"
import { bearer, serve } from "../../http/test/app.ts"
import { serverUrl, throwawayUrl } from "./databases.ts"
import { asAda, forever, started } from "./fixtures.ts"
import { pgbouncer, pooled } from "./pgbouncer.ts"

const run = (text: string) => SqlClient.use((sql) => sql.unsafe(text))
const until = <A, E, R>(effect: Effect.Effect<A, E, R>, holds: (value: A) => boolean) =>
  Effect.repeat(effect, { until: holds, schedule: Schedule.spaced(20) })
const many = <A, E, R>(count: number, effect: Effect.Effect<A, E, R>) =>
  Effect.all(Array.replicate(effect, count), { concurrency: "unbounded" })

const switchboard = (url: string) =>
  Effect.acquireRelease(
    Effect.promise(() => startSwitchboard(url)),
    ({ close }) => Effect.sync(close)
  )

const store = (url: string) => Layer.fresh(Store.layerPostgres({ url }))
const ownClient = (url: string) =>
  Layer.provideMerge(Layer.merge(Store.layerSql(), Transactor.layerSql), PgClient.layer({ url: Redacted.make(url) }))

const rule = (name: string, body) =>
  it.live(name, () => Effect.provide(asAda(Effect.gen(body)), [layerPrincipal("ada"), Logger.layer([])]))

/** The reason of the `SqlError` that an effect fails or dies with. */
const reasonOf = <R>(effect: Effect.Effect<unknown, unknown, R>) =>
  Effect.map(Effect.flip(Effect.sandbox(effect)), (cause) => Cause.squash(cause).reason._tag)

describe.runIf(serverUrl).each([
  ["the store's pool", store],
  ["the app's own pool", ownClient]
])("%s", (_, layerAt) => {
  const onPool = (name: string, body) =>
    rule(name, function* () {
      yield* Effect.provide(Effect.gen(body), Layer.fresh(layerAt(yield* throwawayUrl)))
    })

  onPool("renews the leases of runs and keys while every connection is taken", function* () {
    const { runs, keys } = yield* AgentStore
    const { run: held } = yield* started()
    yield* keys.claim({ key: "k", fingerprint: "f", leaseUntil: 1, expiresAt: forever })
    yield* Effect.scoped(
      Effect.andThen(
        many(10, (yield* SqlClient).reserve),
        Effect.all([runs.renew(held, forever), keys.update("k", { leaseUntil: 7 })])
      )
    )
    expect((yield* runs.get(held.id)).leaseUntil).toBeGreaterThan(forever)
    expect(yield* keys.get("k")).toMatchObject({ leaseUntil: 7 })
  })

  for (const security of [Layer.empty, RowSecurity.layer(() => run("select set_config('app.who', 'ada', true)"))]) {
    const how = security === Layer.empty ? "" : ", under row security too"
    onPool(`answers reads while more slow writes wait than it has connections${how}`, function* () {
      const released = yield* Deferred.make<void>()
      let writing = 0
      const Write = ServiceSpec()("write", { description: "Writes." })
        .permissions(Permission.SignedIn)
        .service(() => Effect.suspend(() => (writing++, Deferred.await(released))))
      const Read = SelectorSpec()("read", {
        kind: "one",
        description: "Reads.",
        presenter: Schema.Struct({ n: Schema.Int })
      })
        .selector(() => Effect.map(run("select 1 as n"), ([row]) => row))
        .permissions(Permission.SignedIn)

      yield* Effect.gen(function* () {
        const writes = yield* Effect.forkChild(many(20, Write.dispatch({})))
        yield* until(Effect.void, () => writing >= 6)
        expect(yield* many(20, Read.dispatch({}))).toEqual(Array.replicate({ n: 1 }, 20))
        yield* Effect.andThen(started(), (yield* AgentStore).ping)
        expect(writing).toBe(6)
        yield* Effect.andThen(Deferred.succeed(released, undefined), Fiber.join(writes))
        expect(writing).toBe(20)
      }).pipe(Effect.provide(Layer.provideMerge(Layer.merge(Write.layer, Read.layer), security)))
    })
  }
})

// These wait for real silence, several seconds each, so they wait side by side.
describe.runIf(serverUrl).concurrent("a connection", () => {
  const desk = (script = ["Hello."], limits = {}) =>
    Layer.provide(RunsApi.layer([Agent.make("desk", {})]), [
      bearer,
      scriptedModel(script).layer,
      RunLimits.layer(limits)
    ])

  rule("that a failover has silenced fails as lost, with /health, and takes the idle ones along", function* () {
    const board = yield* switchboard(yield* throwawayUrl)
    yield* Effect.gen(function* () {
      const { as } = yield* serve(desk())
      const health = Effect.promise(async () => (await as().get("/health")).status)
      yield* many(8, run("select pg_sleep(0.2)::text"))
      expect(yield* health).toBe(200)
      board.silence("failover")
      const outcomes = yield* Effect.all([health, reasonOf(run("select 1"))], { concurrency: 2 })
      expect(outcomes).toEqual([503, "ConnectionError"])
      yield* many(10, run("select pg_sleep(0.1)::text"))
      expect(yield* health).toBe(200)
    }).pipe(Effect.scoped, Effect.provide(store(board.url)))
  })

  const ways = [["directly", Effect.succeed], ...(pgbouncer ? [["through PgBouncer", (url) => pooled(url, 8)]] : [])]
  for (const [how, reach] of ways) {
    rule(`that is dropped at its commit gives up its locks, and slow work beside it goes on, ${how}`, function* () {
      const board = yield* switchboard(yield* reach(yield* throwawayUrl))
      yield* Effect.gen(function* () {
        const { transact } = yield* Transactor
        yield* run("create table counter as select 0 as n")
        const [dropped, opened] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
        const drop = Effect.andThen(
          Effect.sync(() => board.silence("drop")),
          Deferred.succeed(dropped, undefined)
        )
        const lost = yield* Effect.forkChild(
          reasonOf(transact(Effect.andThen(run("update counter set n = 100"), drop)))
        )
        yield* Deferred.await(dropped)

        // Each waits for the dropped transaction's lock, or does nothing, for as long as that is silent.
        const add = run("update counter set n = n + 1")
        const renamed = run("set local application_name = 'billing'")
        const resting = transact(Effect.andThen(Deferred.await(opened), add))
        const slow = yield* Effect.forkChild(
          Effect.all([add, transact(Effect.andThen(renamed, add)), resting], { concurrency: 3 })
        )
        expect(yield* Fiber.join(lost)).toBe("ConnectionError")
        yield* Effect.andThen(Deferred.succeed(opened, undefined), Fiber.join(slow))
        expect(yield* run("select n from counter")).toEqual([{ n: 3 }])
      }).pipe(Effect.provide(store(board.url)))
    })
  }

  rule("is given up where no new one can be made either, and the store works again afterwards", function* () {
    const board = yield* switchboard(yield* throwawayUrl)
    yield* Effect.gen(function* () {
      const lightUp = board.blackOut()
      expect(yield* reasonOf(run("select 1"))).toBe("ConnectionError")
      lightUp()
      expect(yield* Effect.retry(run("select 1 as n"), { times: 1 })).toEqual([{ n: 1 }])
    }).pipe(Effect.provide(store(board.url)))
  })

  rule("that the server ends is a lost connection to the transaction", function* () {
    const ended = Transactor.use(({ transact }) => transact(run("select pg_terminate_backend(pg_backend_pid())")))
    expect(yield* Effect.provide(reasonOf(ended), store(yield* throwawayUrl))).toBe("ConnectionError")
  })

  rule("whose commit waits for ever does not keep its server from stopping", function* () {
    const url = yield* throwawayUrl
    const [asked, locked] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
    const reply = () =>
      Deferred.succeed(asked, undefined).pipe(Effect.andThen(Deferred.await(locked)), Effect.as("Hi."))
    const server = yield* Scope.fork(yield* Effect.scope)
    const { as } = yield* Scope.provide(serve(Layer.provide(desk([reply], { shutdownGrace: 0 }), store(url))), server)
    void as("ada")
      .post("/agents/desk/runs", { prompt: "Hello" })
      .catch(() => {})
    yield* Deferred.await(asked)

    yield* Effect.gen(function* () {
      yield* run("lock table spec_agents_messages")
      yield* Deferred.succeed(locked, undefined)
      yield* until(
        run("select 1 from pg_locks where relation = 'spec_agents_messages'::regclass and not granted"),
        Array.isArrayNonEmpty
      )
      yield* Scope.close(server, Exit.void)
      expect(yield* run("select status from spec_agents_runs")).toEqual([{ status: "running" }])
    }).pipe((locking) => SqlClient.use((sql) => sql.withTransaction(locking)), Effect.provide(store(url)))
  })
})
