import { describe, expect, layer } from "@effect/vitest"
import { Deferred, Effect, Exit, Fiber, Layer, Logger, Schema, Stream } from "effect"
import { TestClock } from "effect/testing"
import { dispatch, Permission, Principal, ServiceSpec, Transactor } from "effect-spec-agents"
import {
  Agent,
  AgentStore,
  AgentTool,
  Approvers,
  DecideApproval,
  PrincipalResolver,
  Recovery,
  type Run,
  Runs,
  StoreError,
  WithdrawApproval
} from "effect-spec-agents/agent"
import { layerPrincipal, type ScriptedCall, scriptedModel } from "effect-spec-agents/testing"
import { SpecToolset, Tool } from "effect-spec-agents/tools"
import { historyFaults } from "../../agent/test/validHistory.ts"
import { databases } from "./databases.ts"

const written: Array<string> = []
const write = (entry: string) => Effect.sync(() => void written.push(entry))
const isCustomer = Permission.make(({ principal }) => principal.role !== "banned")

class Refund extends ServiceSpec<Refund>()("refund", { description: "Refund.", reads: { amount: Schema.Int } })
  .permissions(isCustomer)
  .approval({ by: Permission.make(({ principal }) => principal.role === "staff") })
  .service(({ args, principal }) => write(`refund ${args.amount} as ${principal.role}`)) {}

class Close extends ServiceSpec<Close>()("close", { description: "Close.", reads: { id: Schema.Int } })
  .permissions(isCustomer)
  .service(({ args }) => write(`close ${args.id}`)) {}

let [entered, released] = [Deferred.makeUnsafe<void>(), Deferred.makeUnsafe<void>()]
const hold = Tool.make("hold", {
  description: "Waits.",
  timeout: "1 day",
  handler: () => Effect.andThen(Deferred.succeed(entered, undefined), Deferred.await(released))
})

const settings = { tools: [hold], toolsets: [SpecToolset.make({ refund: Refund, close: Close })] }
const Desk = Agent.make("desk", settings)
const Front = Agent.make("front", { tools: [AgentTool.make(Desk, { description: "The desk." })] })

const refund = (amount: number): ScriptedCall => ({ name: "refund", arguments: { amount } })
const close = (id: number): ScriptedCall => ({ name: "close", arguments: { id } })
const holding: ScriptedCall = { name: "hold" }
const doing = (...calls: ReadonlyArray<ScriptedCall>) => JSON.stringify(calls)

/** The scripted model makes the calls that a prompt lists, in one round. Otherwise it repeats what it was told last. */
const model = scriptedModel(({ prompt, results, tools }) => {
  if (tools.length === 0) return "A summary."
  if (results.length > 0) return JSON.stringify(results.map(({ result }) => result))
  return prompt.startsWith("[") ? { calls: JSON.parse(prompt) } : `Heard: ${prompt}`
})
const lastHistory = () => JSON.stringify(model.requests.at(-1)!.messages)

const as = (id: string, role: string) =>
  Effect.fnUntraced(function* <A, E, R>(effect: Effect.Effect<A, E, R>) {
    return yield* Effect.provide(effect, layerPrincipal({ ...(yield* Principal), id, role }))
  })
const asStaff = as("sam", "staff")
const decide = ({ approvals }: Run, approve = true, at = 0) =>
  asStaff(DecideApproval.dispatch({ id: approvals[at]!.id, approve, ...(!approve && { reason: "Too late" }) }))
const say = ({ conversationId }: Run, prompt = "How long?", agent: typeof Desk = Desk) =>
  agent.withConversation(conversationId).handle(prompt)
const statuses = ({ runId }: Run) =>
  AgentStore.use(({ approvals }) => Effect.map(approvals.ofRun(runId), (all) => all.map(({ status }) => status)))

const recovering = Layer.build(
  Layer.provide(
    Recovery.layer([Desk, Front]),
    PrincipalResolver.layer((who) => Effect.succeed({ principal: { ...who, role: "resolved" } }))
  )
)
const tick = Effect.andThen(TestClock.adjust("250 millis"), TestClock.withLive(Effect.sleep(5)))
const ended = ({ runId }: Pick<Run, "runId">) =>
  Effect.repeat(Effect.andThen(tick, Runs.get(runId)), { until: ({ status }) => status === "completed" })
const joined = <A, E>(fiber: Fiber.Fiber<A, E>) =>
  Effect.andThen(Effect.repeat(tick, { until: () => fiber.pollUnsafe() !== undefined }), Fiber.join(fiber))

/** Does something in a process that dies at its first commit that `isFatal`. */
const dying = Effect.fnUntraced(function* <A, E, R>(work: Effect.Effect<A, E, R>, isFatal: (change) => boolean) {
  const store = yield* AgentStore
  const commit = (run, change) =>
    isFatal(change) ? Effect.die(new StoreError({ message: "Killed." })) : store.runs.commit(run, change)
  const exit = yield* Effect.exit(
    Effect.provideService(work, AgentStore, { ...store, runs: { ...store.runs, commit } })
  )
  expect(Exit.isFailure(exit)).toBe(true)
  yield* TestClock.adjust("7 seconds")
})

const memory = { name: "memory", layer: Layer.merge(AgentStore.layerMemory, Transactor.layerNone) }
const App = Layer.mergeAll(DecideApproval.layer, WithdrawApproval.layer, Approvers.layer([Front])).pipe(
  Layer.provideMerge([Refund.layer, Close.layer, model.layer, Logger.layer([])])
)

describe.each([memory, ...databases])("$name", (store) => {
  layer(Layer.provideMerge(App, store.layer))((it) => {
    const rule = (name: string, body) =>
      it.effect(name, () => {
        const before = model.requests.length
        written.length = 0
        ;[entered, released] = [Deferred.makeUnsafe(), Deferred.makeUnsafe()]
        return Effect.gen(body).pipe(
          Effect.map(() => model.requests.slice(before).flatMap(({ messages }) => historyFaults(messages))),
          Effect.map((faults) => expect(faults).toEqual([])),
          Effect.provide(layerPrincipal({ id: "ada", tenantId: crypto.randomUUID(), role: "customer" }))
        )
      })

    rule("what waits for staff outlives the next turn, runs once, and the model is told both", function* () {
      const run = yield* Desk.handle(doing(refund(5)))
      expect(yield* say(run)).toMatchObject({ status: "completed", approvals: [] })
      const { messages: meanwhile } = model.requests.at(-1)!
      expect(lastHistory()).toContain("approval_pending")
      expect(yield* Runs.get(run.runId)).toEqual(run)

      yield* decide(run)
      const [done] = yield* Effect.replicateEffect(Desk.resume(run.runId), 2)
      expect(done).toMatchObject({ status: "completed", text: expect.stringContaining("refund no longer waits") })
      expect(model.requests.at(-1)!.messages.slice(0, meanwhile.length)).toEqual(meanwhile)
      expect([written, yield* statuses(run)]).toEqual([["refund 5 as customer"], ["used"]])
      expect((yield* Stream.runCollect(Runs.events(run.runId))).map(({ type }) => type)).toContain("tool_result")
    })

    rule(
      "without a resolver, the next prompt first makes the approved call, with the rights of that request",
      function* () {
        const [first, second] = [yield* Desk.handle(doing(refund(1))), yield* Desk.handle(doing(refund(2)))]
        for (const run of [first, second]) yield* decide(run)
        yield* as("ada", "gold")(say(first))
        expect((yield* as("ada", "banned")(say(second))).status).toBe("completed")
        expect(lastHistory()).toContain("not_permitted")
        expect([written, (yield* Runs.get(first.runId)).status]).toEqual([["refund 1 as gold"], "completed"])
      }
    )

    rule("a prompt withdraws what waits for the owner, and keeps what the owner has approved", function* () {
      const run = yield* Desk.handle(doing(close(1), close(2)))
      yield* Desk.decide(run.approvals[0]!.id, { approve: true })
      yield* say(run)
      expect([written, yield* statuses(run)]).toEqual([["close 1"], ["used", "withdrawn"]])
    })

    rule("in a round for both, only the owner's part is withdrawn", function* () {
      const run = yield* Desk.handle(doing(close(1), refund(2)))
      yield* say(run)
      expect(lastHistory()).toMatch(/The user withdrew.*approval_pending/)
      yield* decide(run, true, 1)
      yield* Desk.resume(run.runId)
      expect([written, yield* statuses(run)]).toEqual([["refund 2 as customer"], ["withdrawn", "used"]])
    })

    rule("asking again makes no second request, and asking for something else does", function* () {
      const run = yield* Desk.handle(doing(refund(5)))
      const again = yield* say(run, doing(refund(5)))
      expect([again.status, again.text, yield* statuses(again)]).toEqual([
        "completed",
        expect.stringContaining("approval_pending"),
        []
      ])
      const other = yield* say(run, doing(refund(6)))
      for (const one of [other, run]) yield* Effect.andThen(decide(one), Desk.resume(one.runId))
      expect(written).toEqual(["refund 6 as customer", "refund 5 as customer"])
    })

    rule("so it is with a sub-agent's call", function* () {
      const viaDesk = doing({ name: "desk", arguments: { prompt: doing(refund(5)) } })
      const run = yield* Front.handle(viaDesk)
      expect(yield* say(run, viaDesk, Front)).toMatchObject({ text: expect.stringContaining("approval_pending") })
      yield* decide(run)
      expect((yield* Front.resume(run.runId)).text).toContain("desk no longer waits")
      expect(written).toEqual(["refund 5 as customer"])
    })

    rule("the conversation learns of a denial, an expiry and a cancel", function* () {
      const endings = {
        "Too late": (run: Run) => decide(run, false),
        "Nobody approved": () => TestClock.adjust("7 days"),
        "The run ended before": (run: Run) => Runs.cancel(run.runId)
      }
      for (const [told, end] of Object.entries(endings)) {
        const run = yield* Desk.handle(doing(refund(5)))
        yield* say(run)
        yield* end(run)
        yield* say(run)
        expect(lastHistory()).toMatch(new RegExp(`approval_pending.*no longer waits.*${told}`))
      }
      expect(written).toEqual([])
    })

    rule("only its owner withdraws a request, also an approved one, and may then ask again", function* () {
      const run = yield* Desk.handle(doing(refund(5)))
      const { id } = run.approvals[0]!
      const withdraw = WithdrawApproval.dispatch({ id })
      yield* Effect.andThen(say(run), decide(run))
      const byModel = dispatch(WithdrawApproval, { id }, { call: { transport: "agent" } })
      const refused = yield* Effect.forEach([asStaff(withdraw), as("bob", "customer")(withdraw), byModel], Effect.flip)
      expect(refused.map(({ _tag }) => _tag)).toEqual(["NotPermitted", "NotFound", "NotPermitted"])

      expect(yield* Effect.replicateEffect(withdraw, 2)).toMatchObject(Array(2).fill({ status: "withdrawn" }))
      expect((yield* say(run, doing(refund(5)))).approvals).toHaveLength(1)
      expect(lastHistory()).toContain("The user withdrew")
      expect(written).toEqual([])
    })

    rule("an approved call waits for the turn under way, by resume or by recovery", function* () {
      for (const goOn of [(run: Run) => Desk.resume(run.runId), (run: Run) => Effect.andThen(recovering, ended(run))]) {
        ;[entered, released] = [Deferred.makeUnsafe(), Deferred.makeUnsafe()]
        const [run, before] = [yield* Desk.handle(doing(refund(5))), written.length]
        const busy = yield* Effect.forkChild(say(run, doing(holding)))
        yield* Effect.andThen(Deferred.await(entered), decide(run))
        const going = yield* Effect.forkChild(goOn(run))
        yield* Effect.replicateEffect(tick, 10)
        expect(written).toHaveLength(before)
        yield* Deferred.succeed(released, undefined)
        expect([yield* joined(busy), yield* joined(going)]).toMatchObject(Array(2).fill({ status: "completed" }))
      }
      expect(written).toEqual(["refund 5 as customer", "refund 5 as resolved"])
    })

    rule("a prompt waits for a run that staff have set going", function* () {
      const run = yield* Desk.handle(doing(refund(5), holding))
      yield* decide(run)
      yield* Effect.andThen(Effect.forkChild(Desk.resume(run.runId)), Deferred.await(entered))
      const next = yield* Effect.forkChild(say(run))
      yield* Effect.andThen(Effect.replicateEffect(tick, 4), Deferred.succeed(released, undefined))
      expect((yield* joined(next)).status).toBe("completed")
    })

    rule(
      "a run that died before its approved call is not cancelled by a prompt, and its worker is shut out",
      function* () {
        const { runs } = yield* AgentStore
        const run = yield* Desk.handle(doing(refund(5)))
        yield* decide(run)
        const { run: dead } = yield* runs.claim({ id: run.runId, epoch: 1, leaseUntil: -1 })
        yield* say(run, "Hello?", Front)
        expect((yield* Effect.flip(runs.commit(dead, {})))._tag).toBe("LeaseLost")
        yield* Effect.andThen(recovering, ended(run))
        expect(written).toEqual(["refund 5 as resolved"])
      }
    )

    rule("so it does for one that is set going just before the prompt is stored", function* () {
      const [store, run] = [yield* AgentStore, yield* Desk.handle(doing(refund(5), holding))]
      const services = yield* Effect.context<never>()
      const setGoing = yield* Effect.andThen(decide(run), Effect.forkDetach(Desk.resume(run.runId))).pipe(
        Effect.andThen(Deferred.await(entered)),
        Effect.provideContext(services),
        Effect.cached
      )
      const begin = (...args) => Effect.andThen(setGoing, store.runs.begin(...args))
      let isWaiting = false
      const ofRun = (id) =>
        Effect.tap(
          store.approvals.ofRun(id),
          Effect.sync(() => (isWaiting = true))
        )
      const racing = { ...store, runs: { ...store.runs, begin }, approvals: { ...store.approvals, ofRun } }
      const late = Effect.provideService(say(run), AgentStore, racing)
      const next = yield* Effect.forkChild(late)
      yield* Deferred.await(entered)
      yield* Effect.repeat(tick, { until: () => isWaiting || next.pollUnsafe() !== undefined })
      yield* Deferred.succeed(released, undefined)
      expect([(yield* joined(next)).status, written]).toEqual(["completed", ["refund 5 as customer"]])
    })

    rule("a turn that died goes on after the approved call has had the last word", function* () {
      const run = yield* Desk.handle(doing(refund(5)))
      yield* dying(say(run), ({ step }) => step !== undefined)
      const [, next] = yield* (yield* AgentStore).runs.open(run.conversationId)
      yield* Effect.andThen(decide(run), Desk.resume(run.runId))
      expect([(yield* Desk.resume(next!.run.id)).status, written]).toEqual(["completed", ["refund 5 as customer"]])
    })

    rule("a withdrawn request's run ends well after a later turn was cancelled in the middle of a round", function* () {
      const run = yield* Desk.handle(doing(refund(5)))
      const next = yield* say(run, doing(close(1)))
      yield* WithdrawApproval.dispatch({ id: run.approvals[0]!.id })
      yield* Desk.decide(next.approvals[0]!.id, { approve: false })
      yield* dying(Desk.resume(next.runId), ({ message }) => message?.message.content[0]?.name === "close")
      yield* Runs.cancel(next.runId)
      expect([(yield* Desk.resume(run.runId)).status, written]).toEqual(["completed", []])
    })

    rule("a later turn that is stuck does not fail the run that waits", function* () {
      const run = yield* Desk.handle(doing(refund(5)))
      const stuck = yield* Effect.flip(as("ada", "banned")(say(run, doing(close(1), close(2), close(3)))))
      expect(stuck).toMatchObject({ code: "not_permitted" })
      yield* decide(run)
      expect((yield* Desk.resume(run.runId)).status).toBe("completed")
    })

    rule("a call waits through summaries", function* () {
      const Brief = Agent.make("desk", { ...settings, compaction: { aboveTokens: 1 } })
      const run = yield* Brief.handle(doing(refund(5)))
      yield* Effect.replicateEffect(say(run, "And now?", Brief), 4)
      expect((yield* say(run, doing(refund(5)), Brief)).approvals).toEqual([])
      yield* decide(run)
      yield* Effect.replicateEffect(say(run, "And now?", Brief), 4)
      expect(written).toEqual(["refund 5 as customer"])
    })

    rule("deleting the conversation closes what each of its runs waits for", function* () {
      const { conversations, audit } = yield* AgentStore
      const run = yield* Desk.handle(doing(refund(5)))
      yield* say(run, doing(refund(6)))
      yield* conversations.remove(run.conversationId)
      const records = yield* (yield* audit.list({ outcome: "withdrawn" })).slice({ offset: 0, limit: 9, ordering: [] })
      expect(records).toHaveLength(2)
    })
  })
})
