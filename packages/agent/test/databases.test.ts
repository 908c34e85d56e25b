import { describe, expect, layer } from "@effect/vitest"
import { Cause, Context, Deferred, Effect, Fiber, Layer, Logger, Option } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { ConnectionError, SqlError } from "effect/sql/SqlError"
import { TestClock } from "effect/testing"
import { Permission, ServiceSpec, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, ListMessages, Runs, StoreError } from "effect-spec-agents/agent"
import { layerPrincipal, scriptedModel, toolCallingModel } from "effect-spec-agents/testing"
import { RunContext, SpecToolset } from "effect-spec-agents/tools"
import { serve, vendors } from "../../models/test/vendors.ts"
import { databases } from "../../store/test/databases.ts"
import { allResults, call, calls, codes, refusal, tool } from "./shop.ts"

/** What `pay` does after its insert, inside its transaction. */
const Afterwards = Context.Reference<Effect.Effect<unknown>>("Afterwards", { defaultValue: () => Effect.void })

class Pay extends ServiceSpec<Pay>()("pay", { description: "Pay.", seeds: [RunContext] })
  .permissions(Permission.SignedIn)
  .service(
    Effect.fnUntraced(function* () {
      const [sql, { runId }] = [yield* SqlClient, yield* RunContext]
      yield* sql`insert into payments values (${runId})`
      yield* yield* Afterwards
    })
  ) {}

const toolsets = [SpecToolset.make({ pay: Pay })]
const Asking = Agent.make("payer", { toolsets })
const Trusted = Agent.make("payer", { toolsets, exempt: ["pay"] })
const Impatient = Agent.make("payer", { toolsets, exempt: ["pay"], toolTimeout: "1 second" })

const payments = (runId: string) =>
  SqlClient.use((sql) => Effect.map(sql`select from payments where run_id = ${runId}`, (rows) => rows.length))

const approved = Effect.gen(function* () {
  const { runId, approvals } = yield* Asking.handle("Pay.")
  yield* Asking.decide(approvals[0]!.id, { approve: true })
  return runId
})

/** `stall` stops a payment, inside its transaction under `stalling`. `inserted` says when it has got there. */
const stalled = () => {
  const inserted = Deferred.makeUnsafe<void>()
  const stall = Effect.andThen(Deferred.succeed(inserted, undefined), Effect.never)
  return { inserted: Deferred.await(inserted), stall, stalling: Effect.provideService(Afterwards, stall) }
}

const timingOutAfter = Effect.fnUntraced(function* (moment: Effect.Effect<void>) {
  const fiber = yield* Effect.forkChild(Impatient.handle("Pay."))
  yield* Effect.andThen(moment, TestClock.adjust("1 second"))
  return yield* Fiber.join(fiber)
}, Effect.provide(TestClock.layer()))

type Transact = Transactor["Service"]["transact"]

/** `pay`, with something around the database's transactions. */
const payingWith = (around: (transact: Transact) => Transact) =>
  Layer.provide(
    Layer.fresh(Pay.layer),
    Layer.effect(
      Transactor,
      Transactor.useSync((real) => ({ ...real, transact: around(real.transact) }))
    )
  )

const Tables = Layer.effectDiscard(SqlClient.use((sql) => sql`create table payments (run_id text not null)`))

describe.each(databases)("$name", (database) => {
  const App = Layer.mergeAll(Pay.layer, ListMessages.layer, Tables, layerPrincipal("ada"), Logger.layer([])).pipe(
    Layer.provideMerge(database.layer)
  )

  layer(App, { excludeTestServices: true })((it) => {
    it.effect("a write, its result and the use of its approval are one transaction", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        const runId = yield* approved
        yield* Effect.replicateEffect(Asking.resume(runId), 4, { concurrency: 4 })
        // `xmin` is the transaction that wrote a row.
        const writers = yield* sql<{ writer: string }>`
          select xmin::text as writer from payments where run_id = ${runId}
          union all select xmin::text from spec_agents_messages where run_id = ${runId} and call_id is not null
          union all select xmin::text from spec_agents_approvals
            where run_key = (select key from spec_agents_runs where id = ${runId}) and status = 'used'`
        expect(writers).toEqual(Array(3).fill(writers[0]))
      }).pipe(Effect.provide(toolCallingModel(call("pay")).layer))
    )

    it.effect("a write whose result cannot be stored is rolled back", () =>
      Effect.gen(function* () {
        const store = yield* AgentStore
        const model = toolCallingModel(call("pay"))
        const commit: typeof store.runs.commit = (run, change) =>
          JSON.stringify(change.message ?? {}).includes('"isFailure":false')
            ? new StoreError({ message: "Full." })
            : store.runs.commit(run, change)
        const { runId } = yield* Trusted.handle("Pay.").pipe(
          Effect.provideService(AgentStore, { ...store, runs: { ...store.runs, commit } }),
          Effect.provide(model.layer)
        )
        expect([codes(model), yield* payments(runId)]).toEqual([["internal"], 0])
      })
    )

    for (const [when, code, count] of [
      ["before", "internal", 0],
      ["after", "ok", 1]
    ] as const) {
      it.effect(`if the connection is lost just ${when} the commit, the model is told the truth`, () =>
        Effect.gen(function* () {
          const model = toolCallingModel(call("pay"))
          const lose = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.andThen(effect, Effect.die("lost"))
          const unlucky = payingWith(
            (transact) => (effect) => (when === "before" ? transact(lose(effect)) : lose(transact(effect)))
          )
          const { runId } = yield* Effect.provide(Trusted.handle("Pay."), [unlucky, model.layer])
          expect([codes(model), yield* payments(runId)]).toEqual([[code], count])
        })
      )
    }

    // PGlite has no connection to break, so there the driver's error stands in.
    const breakConnection =
      database.name === "PostgreSQL"
        ? Effect.orDie(SqlClient.use((sql) => sql`select pg_terminate_backend(pg_backend_pid())`))
        : Effect.die(new SqlError({ reason: new ConnectionError({ cause: "reset" }) }))

    for (const [rule, breaks, expected] of [
      ["a write whose connection breaks runs again, and is applied once", 1, [["ok"], 1, 2]],
      ["a write whose connection breaks every time is given up after three tries", 9, [["internal"], 0, 3]]
    ] as const) {
      it.effect(rule, () => {
        const model = toolCallingModel(call("pay"))
        return Effect.gen(function* () {
          const [sql, runId] = [yield* SqlClient, yield* approved]
          let tries = 0
          const unlucky = Effect.suspend(() => (++tries <= breaks ? breakConnection : Effect.void))
          yield* Effect.provideService(Asking.resume(runId), Afterwards, Effect.provideService(unlucky, SqlClient, sql))
          expect([codes(model), yield* payments(runId), tries]).toEqual(expected)
        }).pipe(Effect.provide(model.layer))
      })
    }

    it.effect("a shutdown inside the transaction undoes the write, and the resumed run applies it once", () =>
      Effect.gen(function* () {
        const runId = yield* approved
        const { inserted, stalling } = stalled()
        yield* Effect.scoped(Effect.andThen(stalling(Asking.fork({ runId })), inserted))
        expect(yield* payments(runId)).toBe(0)
        expect([(yield* Asking.resume(runId)).text, yield* payments(runId)]).toEqual(["{}", 1])
      }).pipe(Effect.provide(toolCallingModel(call("pay")).layer))
    )

    it.effect("a write that times out is undone, and told as timeout", () =>
      Effect.gen(function* () {
        const model = toolCallingModel(call("pay"))
        const { inserted, stalling } = stalled()
        const { runId } = yield* Effect.provide(stalling(timingOutAfter(inserted)), model.layer)
        expect([codes(model), yield* payments(runId)]).toEqual([["timeout"], 0])
      })
    )

    it.effect("a write that has committed stands, though its call then times out", () =>
      Effect.gen(function* () {
        const model = toolCallingModel(call("pay"))
        const { inserted, stall } = stalled()
        const slow = payingWith((transact) => (effect) => Effect.andThen(transact(effect), stall))
        const { runId } = yield* Effect.provide(timingOutAfter(inserted), [slow, model.layer])
        expect([codes(model), yield* payments(runId)]).toEqual([["ok"], 1])
      })
    )

    it.effect("a cancelled write is undone, and the next prompt is told that nothing changed", () => {
      const model = scriptedModel([calls(call("pay")), "Fine."])
      return Effect.gen(function* () {
        const { inserted, stalling } = stalled()
        const { runId, result } = yield* stalling(Trusted.fork({ prompt: "Pay." }))
        yield* inserted
        yield* Runs.cancel(runId)
        yield* Trusted.withConversation((yield* result).conversationId).handle("And now?")
        expect([allResults(model), yield* payments(runId)]).toMatchObject([[refusal("cancelled")], 0])
      }).pipe(Effect.provide(model.layer))
    })

    it.effect("no transaction is open during a model call or an inline approval", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        const open: Array<boolean> = []
        const look = Effect.gen(function* () {
          const own = yield* Effect.serviceOption(sql.transactionService)
          // PGlite has one connection, so there this query would wait for any other fiber's transaction.
          const idle = sql`
            select from pg_stat_activity where datname = current_database() and state like 'idle in transaction%'`
          // One in the background, such as a lease's renewal, ends by itself. One that the run holds lasts while we look.
          const others = yield* Effect.repeat(idle, { while: (rows) => rows.length > 0, times: 500 })
          open.push(Option.isSome(own) || others.length > 0)
        }).pipe(Effect.orDie)
        const model = scriptedModel((_, at) => Effect.as(look, at < 2 ? calls(call("pay")) : "Done."))
        const agent = Agent.make("payer", { toolsets, approvalHandler: () => Effect.as(look, { approve: true }) })
        const { runId } = yield* Effect.provide(agent.handle("Pay twice."), model.layer)
        expect([open, yield* payments(runId)]).toEqual([Array(5).fill(false), 2])
      })
    )

    it.effect("a run refuses to start or resume inside its caller's transaction", () =>
      Effect.gen(function* () {
        const { transact } = yield* Transactor
        for (const run of [Asking.handle("Pay."), Asking.resume(yield* approved)]) {
          expect(Cause.pretty(yield* Effect.flip(Effect.sandbox(transact(run))))).toContain(
            "payer: a run cannot work inside a transaction"
          )
        }
      }).pipe(Effect.provide(toolCallingModel(call("pay")).layer))
    )

    const Thinker = Agent.make("thinker", {
      reasoning: "low",
      tools: [tool("ask", () => Effect.void, { destructive: true })]
    })
    const signature = "c2lnbmF0dXJl+/=="

    for (const vendor of vendors.filter((vendor) => vendor !== "openai-compatible")) {
      it.effect(`${vendor}'s reasoning signature survives the store, and goes to nobody else`, () =>
        Effect.gen(function* () {
          const thought = {
            reasoning: { text: "Private musing.", signature },
            calls: [{ id: "c1", name: "ask", arguments: "{}" }]
          }
          const own = yield* serve(vendor, [thought, { text: "Done." }, { text: "Back." }])
          const { runId, conversationId, approvals } = yield* Effect.provide(Thinker.handle("Think."), own.layer)
          yield* Thinker.decide(approvals[0]!.id, { approve: true })
          yield* Effect.provide(Thinker.resume(runId), own.layer)
          const chat = Thinker.withConversation(conversationId)

          for (const other of vendors.filter((other) => other !== vendor)) {
            const { layer, requests } = yield* serve(other, [{ text: "Hello." }])
            yield* Effect.provide(chat.handle("Hello."), layer)
            expect(requests[0]!.history).toContainEqual({ type: "call", id: "c1", name: "ask", arguments: {} })
            expect(JSON.stringify(requests[0]!.body)).not.toMatch(/c2lnbmF0dXJl|musing/)
          }
          yield* Effect.provide(chat.handle("Again."), own.layer)
          for (const at of [1, 2]) expect(own.requests[at]!.history).toContainEqual({ type: "signature", signature })
          expect(JSON.stringify(yield* ListMessages.dispatch({ id: conversationId }))).not.toContain(signature)
        })
      )
    }
  })
})
