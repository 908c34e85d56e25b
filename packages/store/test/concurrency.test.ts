import { describe, expect, layer } from "@effect/vitest"
import { Array, Deferred, Effect, Exit, Fiber, Layer, Random, Schedule, Scope } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { TestClock } from "effect/testing"
import { Permission, ServiceSpec } from "effect-spec-agents"
import { Agent, AgentStore } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { SpecToolset } from "effect-spec-agents/tools"
import { Lifeline } from "../src/internal/connection/lifeline.ts"
import { serverUrl, throwawayUrl } from "./databases.ts"
import { all, approval, asAda, begin, decision, event, forever, message, outcome, started, state } from "./fixtures.ts"

// PGlite has one connection, which would hide a missing lock.

const atOnce = <A, E extends { readonly _tag: string }, R>(
  count: number,
  attempt: (n: number) => Effect.Effect<A, E, R>
) =>
  Effect.all(
    Array.makeBy(count, (n) => outcome(attempt(n))),
    { concurrency: "unbounded" }
  ).pipe(Effect.map((outcomes) => outcomes.toSorted()))

const oneWinner = (count: number, loss: string) => [...Array.replicate(loss, count - 1), "ok"]

const someoneWaits = SqlClient.use(
  (sql) => sql`select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`
).pipe(Effect.repeat({ until: (rows) => rows.length > 0, schedule: Schedule.spaced(5) }))

/** Opens a transaction with `first`, waits until `rival` is blocked by it, and ends it with `last`. */
const blocked = Effect.fnUntraced(function* <A, R>(
  first: Effect.Effect<unknown, unknown, R>,
  rival: Effect.Effect<A, unknown, R>,
  last: Effect.Effect<unknown, unknown, R> = Effect.void
) {
  const sql = yield* SqlClient
  const [locked, waiting] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
  const holder = yield* Effect.forkChild(
    sql.withTransaction(Effect.all([first, Deferred.succeed(locked, undefined), Deferred.await(waiting), last]))
  )
  yield* Effect.raceFirst(Deferred.await(locked), Fiber.join(holder))
  const waiter = yield* Effect.forkChild(rival)
  yield* Effect.raceFirst(someoneWaits, Effect.andThen(Fiber.await(waiter), Effect.die("The rival did not wait.")))
  yield* Deferred.succeed(waiting, undefined)
  yield* Fiber.join(holder)
  return yield* Fiber.join(waiter)
})

const database = Layer.unwrap(Effect.map(throwawayUrl, (url) => Store.layerPostgres({ url })))

describe.skipIf(!serverUrl)("PostgreSQL", () => {
  layer(database, { excludeTestServices: true })((it) => {
    it.effect("of several runs that begin at once, one does", () =>
      Effect.gen(function* () {
        const { conversations } = yield* AgentStore
        yield* conversations.create({ id: "chat", agent: "desk", metadata: {} })
        expect(yield* atOnce(8, (n) => begin(`run${n}`))).toEqual(oneWinner(8, "Conflict"))
        expect(yield* all(conversations.messages("chat"))).toHaveLength(1)
      }).pipe(asAda)
    )

    it.effect("of several claims at once, one wins", () =>
      Effect.gen(function* () {
        const { commit, run, runs } = yield* started()
        yield* commit({ state: state("step_limit") })
        expect(yield* atOnce(8, () => runs.claim({ ...run, leaseUntil: 0 }))).toEqual(oneWinner(8, "LeaseLost"))
      }).pipe(asAda)
    )

    it.effect("of several decisions at once one counts, and of several uses one", () =>
      Effect.gen(function* () {
        const { approvals, commit, conversations } = yield* started()
        yield* commit({ approvals: [approval("a")] })
        expect(yield* atOnce(8, () => approvals.decide("a", "approved", decision))).toEqual(oneWinner(8, "Conflict"))
        const uses = yield* atOnce(8, (n) => commit({ useApproval: "a", message: message(n + 2) }))
        expect(uses).toEqual(oneWinner(8, "LeaseLost"))
        expect(yield* all(conversations.messages("chat"))).toHaveLength(2)
      }).pipe(asAda)
    )

    it.effect("a takeover waits for the old worker's transaction, and sees its result", () =>
      Effect.gen(function* () {
        const { commit, run, runs } = yield* started()
        yield* commit({ leaseUntil: 0 })
        const last = commit({ leaseUntil: 0, message: message(2) })
        const taken = yield* blocked(commit({ leaseUntil: 0 }), runs.claim({ ...run, leaseUntil: forever }), last)
        expect(taken.messages.at(-1)).toEqual(message(2))
      }).pipe(asAda)
    )

    it.effect("a commit that waited for a takeover adds nothing and uses no approval", () =>
      Effect.gen(function* () {
        const { approvals, commit, conversations, run, runs } = yield* started()
        yield* commit({ leaseUntil: 0, approvals: [approval("a", { status: "approved" })] })
        const late = outcome(commit({ useApproval: "a", message: message(2) }))
        expect(yield* blocked(runs.claim({ ...run, leaseUntil: forever }), late)).toBe("LeaseLost")
        expect(yield* all(conversations.messages("chat"))).toHaveLength(1)
        expect((yield* approvals.get("a")).status).toBe("approved")
      }).pipe(asAda)
    )

    it.effect("a result that waited for the conversation is stored only if the run is still its worker's", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        const { commit, conversations, run, runs } = yield* started()
        yield* commit({ leaseUntil: 0 })
        const result = (seq: number) => outcome(sql.withTransaction(runs.commit(run, { message: message(seq) })))
        expect(yield* blocked(sql`update spec_agents_conversations set metadata = metadata`, result(2))).toBe("ok")
        expect(yield* blocked(runs.claim({ ...run, leaseUntil: forever }), result(3))).toBe("LeaseLost")
        expect(yield* all(conversations.messages("chat"))).toHaveLength(2)
      }).pipe(asAda)
    )

    it.effect("a cancel that waited for a commit withdraws the approval that it added", () =>
      Effect.gen(function* () {
        const { approvals, commit, runs } = yield* started()
        yield* blocked(commit({}), runs.cancel("run"), commit({ approvals: [approval("a")] }))
        expect((yield* approvals.get("a")).status).toBe("withdrawn")
      }).pipe(asAda)
    )

    it.effect("hasResult waits for a commit under way", () =>
      Effect.gen(function* () {
        const { commit, runs } = yield* started()
        const result = commit({ message: message(2, { callId: "call" }) })
        expect(yield* blocked(commit({}), runs.hasResult("run", "call"), result)).toBe(true)
      }).pipe(asAda)
    )

    it.effect("a new run that waits for the old one's last commit lets it through, and follows it", () =>
      Effect.gen(function* () {
        const { commit } = yield* started()
        const last = commit({ message: message(2), started: "call", state: state("completed") })
        const next = yield* blocked(commit({}), begin("next"), last)
        expect(next.messages.map(({ seq }) => seq)).toEqual([1, 2, 3])
      }).pipe(asAda)
    )

    it.effect("a removal that waits for a commit sees the lease that it renewed", () =>
      Effect.gen(function* () {
        const { commit, conversations } = yield* started()
        yield* commit({ leaseUntil: 0 })
        const removal = outcome(conversations.remove("chat"))
        expect(yield* blocked(commit({}), removal, commit({ message: message(2) }))).toBe("Conflict")
      }).pipe(asAda)
    )

    it.effect("a result's commit holds off a takeover, a cancel and hasResult without changing the run's row", () =>
      Effect.gen(function* () {
        const { commit, run, runs } = yield* started()
        const result = (seq: number, worker = run) =>
          runs.commit(worker, { message: message(seq, { callId: `call${seq}` }) })
        expect(yield* blocked(result(2), runs.hasResult("run", "call2"))).toBe(true)
        yield* commit({ leaseUntil: 0 })
        const taken = yield* blocked(result(3), runs.claim({ ...run, leaseUntil: forever }))
        expect([taken.messages.length, yield* outcome(result(4))]).toEqual([3, "LeaseLost"])
        expect(yield* blocked(runs.cancel("run"), outcome(result(4, taken.run)))).toBe("LeaseLost")
      }).pipe(asAda)
    )

    it.effect("a renewal that waited for a connection counts from when it got one", () =>
      Effect.gen(function* () {
        const [{ leases }, { run, runs }] = [yield* Lifeline, yield* started()]
        const pool = yield* Scope.make()
        yield* Scope.provide(leases.reserve, pool)
        const renewal = yield* Effect.forkChild(runs.renew(run, 120_000), { startImmediately: true })
        yield* TestClock.adjust(5000)
        yield* Effect.andThen(Scope.close(pool, Exit.void), Fiber.join(renewal))
        expect((yield* runs.get("run")).leaseUntil).toBe(125_000)
      }).pipe(asAda, Effect.provide(TestClock.layer()))
    )

    it.effect("where the default is serializable, runs at once all complete and each write is tried once", () =>
      Effect.gen(function* () {
        const url = yield* throwawayUrl
        const setUp = SqlClient.use((sql) =>
          sql.unsafe(
            `alter database ${new URL(url).pathname.slice(1)} set default_transaction_isolation = serializable`
          )
        )
        yield* Effect.provide(setUp, Store.layerPostgres({ url }))
        let tries = 0
        const Write = ServiceSpec()("write", { description: "Writes.", destructive: false })
          .permissions(Permission.SignedIn)
          .service(() => Effect.sync(() => void tries++))
        const agent = Agent.make("a", { toolsets: [SpecToolset.make({ write: Write })] })
        const model = scriptedModel(({ results }) =>
          results[0] ? JSON.stringify(results[0].result) : { calls: [{ name: "write" }] }
        )
        const runs = yield* Effect.all(
          Array.makeBy(40, (n) => Effect.provide(agent.handle("Go."), layerPrincipal(`user${n}`))),
          { concurrency: 8 }
        ).pipe(
          Effect.provide([Layer.provideMerge(Write.layer, Store.layerPostgres({ url })), model.layer], { local: true })
        )
        expect([runs.map(({ text }) => text), tries]).toEqual([Array.replicate("{}", 40), 40])
      })
    )

    for (const level of ["repeatable read", "serializable"]) {
      it.effect(`at ${level}, a result commits after a renewal, and not after a takeover`, () =>
        Effect.gen(function* () {
          const [sql, outside] = [yield* SqlClient, yield* Effect.context<never>()]
          const { commit, conversations, run, runs } = yield* started()
          yield* commit({ approvals: [approval("a", { status: "approved" })] })
          const after = (meanwhile: Effect.Effect<unknown, unknown>, change: object) =>
            sql
              .unsafe(`set transaction isolation level ${level}`)
              .pipe(
                Effect.andThen(sql`select 1`),
                Effect.andThen(Effect.orDie(Effect.setContext(meanwhile, outside))),
                Effect.andThen(runs.commit(run, change)),
                sql.withTransaction,
                outcome
              )
          const renew = runs.renew(run, 120_000)
          expect(yield* after(renew, { message: message(2), useApproval: "a", events: [event(1)] })).toBe("ok")
          expect(yield* after(Effect.andThen(renew, runs.cancel("run")), { message: message(3) })).toBe("StoreError")
          expect(yield* all(conversations.messages("chat"))).toHaveLength(2)
        }).pipe(asAda)
      )
    }

    it.effect("no mix of operations deadlocks", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        for (let round = 0; round < 40; round++) {
          yield* Effect.gen(function* () {
            const { approvals, conversations, run, runs, ...store } = yield* started()
            const commit: typeof store.commit = (change) => store.commit({ leaseUntil: 0, ...change })
            yield* commit({ approvals: [approval("a"), approval("b", { status: "approved" })] })
            const operations = yield* Random.shuffle([
              outcome(begin("next")),
              outcome(runs.claim({ ...run, leaseUntil: 0 })),
              outcome(commit({ message: message(5), started: "call", approvals: [approval("c")] })),
              outcome(commit({ useApproval: "a" })),
              outcome(
                sql.withTransaction(Effect.andThen(commit({ useApproval: "b" }), commit({ message: message(6) })))
              ),
              outcome(sql.withTransaction(runs.commit(run, { useApproval: "b", message: message(7) }))),
              outcome(runs.renew(run, 0)),
              outcome(runs.branch(run, { id: "branch", agent: "desk" })),
              outcome(runs.cancel("run")),
              outcome(runs.hasResult("run", "call")),
              outcome(approvals.decide("a", "approved", decision)),
              outcome(conversations.remove("chat"))
            ])
            for (const result of yield* Effect.all(operations, { concurrency: "unbounded" })) {
              expect(["ok", "NotFound", "Conflict", "LeaseLost"]).toContain(result)
            }
          }).pipe(asAda)
        }
      })
    )
  })
})
