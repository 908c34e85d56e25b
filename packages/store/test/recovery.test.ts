import { describe, expect, layer } from "@effect/vitest"
import { Context, Deferred, Effect, Exit, Fiber, Layer, Logger, Schedule, Schema, Scope, Stream } from "effect"
import { TestClock } from "effect/testing"
import { Permission, type Principal, ServiceSpec, Transactor } from "effect-spec-agents"
import {
  Agent,
  AgentStore,
  AgentTool,
  PrincipalResolver,
  Recovery,
  type Resolved,
  RunLimits,
  Runs,
  StoreError
} from "effect-spec-agents/agent"
import { type ScriptedCall, scriptedModel } from "effect-spec-agents/testing"
import { AgentDeps, SpecToolset, Tool } from "effect-spec-agents/tools"
import { RunScheduler } from "#agent"
import { databases } from "./databases.ts"

class Branch extends Context.Service<Branch, string>()("test/Branch") {}

const paid: Array<string> = []

class Pay extends ServiceSpec<Pay>()("pay", { description: "Pay.", reads: { amount: Schema.Int } })
  .permissions(Permission.make(({ principal }) => principal.role !== "guest"))
  .service(({ args, principal }) =>
    Effect.map(Effect.serviceOption(Branch), (branch) => {
      paid.push([args.amount, principal.role, branch.valueOrUndefined].join(" ").trim())
    })
  ) {}

let entered = Deferred.makeUnsafe<void>()
let released = Deferred.makeUnsafe<void>()
const hold = Tool.make("hold", {
  description: "Waits.",
  timeout: "1 day",
  handler: () => Effect.andThen(Deferred.succeed(entered, undefined), Deferred.await(released))
})

const Desk = Agent.make("desk", {
  tools: [hold],
  toolsets: [SpecToolset.make({ pay: Pay, pay_much: Pay })],
  exempt: ["pay", "hold"]
})
const Front = Agent.make("front", { tools: [AgentTool.make(Desk, { description: "The desk." })] })

const pay = (amount: number): ScriptedCall => ({ name: amount > 100 ? "pay_much" : "pay", arguments: { amount } })
const doing = (...calls: ReadonlyArray<ScriptedCall>) => JSON.stringify(calls)
const viaDesk = (...calls: ReadonlyArray<ScriptedCall>) =>
  doing({ name: "desk", arguments: { prompt: doing(...calls) } })

/** The scripted model makes the calls that its prompt lists, one to a step. */
const model = scriptedModel(({ prompt, messages }) => {
  const call = JSON.parse(prompt)[messages.filter(({ role }) => role === "assistant").length]
  return call ? { calls: [call] } : { text: "Done." }
})

const recovering = (resolve: (who: Principal) => Effect.Effect<Resolved | undefined, string>) =>
  Layer.build(Layer.provide(Recovery.layer([Desk, Front]), PrincipalResolver.layer(resolve)))
const as = (role: string) => (who: Principal) =>
  Effect.succeed({ principal: { ...who, role }, seeds: Context.make(Branch, "north") })

/** Lets the test's clock run, and the database answer, until the run has this status. */
const reaches = (runId: string, status: string) =>
  Effect.gen(function* () {
    while (true) {
      const run = yield* Runs.get(runId)
      if (run.status === status) return run
      yield* Effect.andThen(TestClock.adjust("250 millis"), TestClock.withLive(Effect.sleep(5)))
    }
  })

const due = AgentStore.use(({ runs }) => runs.due({ agents: ["desk", "front"], decidedBy: 9e12, limit: 99 }))

/** A run whose process died as soon as it had stored the prompt. */
const abandoned = Effect.fnUntraced(function* (text: string) {
  const { conversations, runs } = yield* AgentStore
  const id = crypto.randomUUID()
  yield* conversations.create({ id, agent: "desk", metadata: {} })
  yield* runs.begin({ id, conversationId: id, agent: "desk", leaseUntil: -1 }, { role: "user", content: text })
  return id
})

/** Resumes a run in a process that dies at its first commit that `isFatal`. */
const dyingAt = Effect.fnUntraced(function* (runId: string, isFatal: (change) => boolean) {
  const store = yield* AgentStore
  const commit = (run, change) =>
    isFatal(change) ? Effect.die(new StoreError({ message: "Killed." })) : store.runs.commit(run, change)
  yield* Effect.exit(
    Effect.provideService(Desk.resume(runId), AgentStore, { ...store, runs: { ...store.runs, commit } })
  )
  yield* TestClock.adjust("7 seconds")
})

const memory = { name: "memory", layer: Layer.merge(AgentStore.layerMemory, Transactor.layerNone) }

describe.each([memory, ...databases])("$name", (store) => {
  layer(Layer.provideMerge(Layer.mergeAll(Pay.layer, model.layer, Logger.layer([])), store.layer))((it) => {
    const rule = (name: string, body) =>
      it.effect(name, () => {
        paid.length = 0
        ;[entered, released] = [Deferred.makeUnsafe(), Deferred.makeUnsafe()]
        return Effect.provide(Effect.gen(body), AgentDeps.layer({ user: { id: "ada", tenantId: "t", role: "old" } }))
      })

    rule("an abandoned run goes on with the role and seeds that the resolver gives now", function* () {
      const runId = yield* abandoned(doing(pay(1), pay(2)))
      yield* recovering(as("new"))
      yield* reaches(runId, "completed")
      expect(paid).toEqual(["1 new north", "2 new north"])
    })

    rule("runs go on though the scheduler has elected nobody, or reaches no process", function* () {
      const place = () => Effect.succeed(() => Effect.never)
      for (const elect of [() => Effect.void, Effect.forkScoped]) {
        const crashed = yield* abandoned(doing(pay(1)))
        const { runId, approvals } = yield* Desk.handle(doing(pay(500)))
        yield* Desk.decide(approvals[0]!.id, { approve: true })
        yield* recovering(as("new")).pipe(
          Effect.provideService(RunScheduler, { mayStall: true, elect, place }),
          Effect.andThen(Effect.all([reaches(crashed, "completed"), reaches(runId, "completed")])),
          Effect.scoped
        )
        expect(paid.splice(0).sort()).toEqual(["1 new north", "500 new north"])
      }
    })

    rule("a decided approval goes on by itself, from a sub-run too, and one that waits is never due", function* () {
      const { runId, approvals } = yield* Front.handle(viaDesk(pay(500)))
      expect(yield* due).toEqual([])
      yield* Front.decide(approvals[0]!.id, { approve: true })
      expect(yield* due).toEqual([{ owner: { id: "ada", tenantId: "t" }, runId, approvalId: approvals[0]!.id }])
      yield* recovering(as("new"))
      yield* reaches(runId, "completed")
      expect([paid, yield* due]).toEqual([["500 new north"], []])
    })

    rule("a right lost while the run waited stays lost", function* () {
      const { runId, approvals } = yield* Desk.handle(doing(pay(500)))
      yield* Desk.decide(approvals[0]!.id, { approve: true })
      yield* recovering(as("guest"))
      yield* reaches(runId, "completed")
      expect(paid).toEqual([])
    })

    rule("a resume that overtakes recovery pays once, and leaves the step limit standing", function* () {
      const more = Array.from({ length: 12 }, (_, at) => pay(at))
      const { runId, approvals } = yield* Desk.handle(doing(pay(500), ...more))
      yield* Desk.decide(approvals[0]!.id, { approve: true })
      yield* TestClock.adjust("2 seconds")
      const slowly = (who) =>
        Deferred.succeed(entered, undefined).pipe(
          Effect.andThen(Deferred.await(released)),
          Effect.andThen(as("new")(who))
        )
      yield* Effect.andThen(recovering(slowly), Deferred.await(entered))
      expect((yield* Desk.resume(runId)).status).toBe("step_limit")
      yield* Deferred.succeed(released, undefined)
      yield* TestClock.withLive(
        Effect.repeat(due, { until: (runs) => runs.length === 0, schedule: Schedule.spaced(5) })
      )
      expect([(yield* Runs.get(runId)).status, paid.length]).toEqual(["step_limit", 10])
    })

    rule("a run waits while the resolver fails or names someone else, and fails once its owner is gone", function* () {
      const runId = yield* abandoned(doing(pay(1)))
      const answers = [Effect.fail("down"), Effect.succeed({ principal: { id: "ada", tenantId: "other" } })]
      yield* recovering(() => answers.shift() ?? Effect.undefined)
      expect((yield* reaches(runId, "failed")).error?.code).toBe("owner_gone")
      expect([paid, answers]).toEqual([[], []])
    })

    rule("a run under overrides is left to whoever has them", function* () {
      const { approvals } = yield* Desk.with({ maxToolIterations: 2 }).handle(doing(pay(500)))
      yield* Desk.decide(approvals[0]!.id, { approve: true })
      expect(yield* due).toEqual([])
    })

    rule("a run that dies five times without getting further fails", function* () {
      const runId = yield* abandoned(doing(pay(1)))
      for (let tries = 0; tries < 5; tries++) yield* dyingAt(runId, ({ step }) => step !== undefined)
      expect((yield* Runs.get(runId)).status).toBe("running")
      expect(yield* Effect.flip(Desk.resume(runId))).toMatchObject({ code: "crashed" })
    })

    rule("a suspect loses no try while another has the process to itself", function* () {
      const { runs } = yield* AgentStore
      const [first, second] = [yield* abandoned(doing({ name: "hold" })), yield* abandoned(doing(pay(1)))]
      for (const runId of [first, second, first, second]) yield* dyingAt(runId, ({ step }) => step !== undefined)
      const alone = yield* Desk.fork({ runId: first })
      yield* Deferred.await(entered)
      const waiting = yield* Desk.fork({ runId: second })
      const tries = Effect.forEach([first, second], (id) => Effect.map(runs.get(id), ({ crashes }) => crashes.tries))
      yield* TestClock.adjust("1 second")
      expect([yield* tries, paid]).toEqual([[3, 2], []])
      yield* Effect.all([Deferred.succeed(released, undefined), alone.result, waiting.result])
      expect([yield* tries, paid]).toEqual([[3, 3], ["1 old"]])
    })

    rule("a run that is killed after every call still ends", function* () {
      const runId = yield* abandoned(doing(...[1, 2, 3, 4, 5, 6, 7].map(pay)))
      for (let at = 1; at <= 7; at++) yield* dyingAt(runId, ({ step }) => step?.index > at)
      expect([(yield* Desk.resume(runId)).status, paid.length]).toEqual(["completed", 7])
    })

    rule("a server that stops lets the step under way commit, and begins no other", function* () {
      const server = yield* Scope.make()
      const fork = Desk.fork({ prompt: doing({ name: "hold" }, pay(1)) }, yield* RunLimits)
      const { runId } = yield* Scope.provide(fork, server)
      yield* Deferred.await(entered)
      const closing = yield* Effect.forkChild(Scope.close(server, Exit.void), { startImmediately: true })
      yield* Effect.andThen(Deferred.succeed(released, undefined), Fiber.join(closing))
      expect([(yield* Runs.get(runId)).status, paid]).toEqual(["running", []])
      expect((yield* Desk.resume(runId)).status).toBe("completed")
      expect(JSON.stringify(yield* Stream.runCollect(Runs.events(runId)))).not.toContain("outcome_unknown")
    })

    rule("past its deadline a run takes one step for each request, in its sub-runs too", function* () {
      const limits = { ...(yield* RunLimits), deadline: 0 }
      const { runId, result } = yield* Front.fork({ prompt: viaDesk(pay(1), pay(2)) }, limits)
      const seen = [[(yield* result).status, paid.length]]
      while (seen.at(-1)![0] === "running")
        seen.push([(yield* (yield* Front.fork({ runId }, limits)).result).status, paid.length])
      expect(seen.join(" ")).toBe("running,0 running,1 running,2 running,2 completed,2")
    })

    rule("runs past the limits are refused, and one that ends makes room", function* () {
      const limits = { ...(yield* RunLimits), perPrincipal: 1, total: 2 }
      const start = (id: string) =>
        Effect.provide(Desk.fork({ prompt: doing({ name: "hold" }) }, limits), AgentDeps.layer({ user: { id } }))
      const refusal = { status: 429, code: "too_many_runs" }
      const first = yield* start("a")
      expect(yield* Effect.flip(start("a"))).toMatchObject(refusal)
      const second = yield* start("b")
      expect(yield* Effect.flip(start("c"))).toMatchObject(refusal)
      yield* Effect.all([Deferred.succeed(released, undefined), first.result, second.result])
      expect((yield* (yield* start("a")).result).status).toBe("completed")
    })

    rule("leases that are renewed together are each judged alone", function* () {
      const { runs } = yield* AgentStore
      const ids = yield* Effect.forEach([1, 2, 3], () => abandoned(doing()))
      const renew = (id: string, at: number) => Effect.isSuccess(runs.renew({ id, epoch: at === 1 ? 9 : 1 }, 1000 + at))
      expect(yield* Effect.forEach(ids, renew, { concurrency: 3 })).toEqual([true, false, true])
      const [first, second, third] = yield* Effect.forEach(ids, (id) => runs.get(id))
      expect([third.leaseUntil - first.leaseUntil, second.leaseUntil]).toEqual([2, -1])
      yield* Effect.forEach(ids, (id) => runs.cancel(id))
    })

    rule("a key whose run was deleted is a conflict", function* () {
      const start = Runs.withKey("k")(Desk.handle(doing()))
      yield* (yield* AgentStore).conversations.remove((yield* start).conversationId)
      expect(yield* Effect.flip(start)).toMatchObject({ _tag: "Conflict", message: expect.stringContaining("deleted") })
    })
  })
})
