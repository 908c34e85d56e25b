import { describe, expect, layer } from "@effect/vitest"
import { Deferred, Effect, Layer, Logger, Schema, Stream } from "effect"
import { TestClock } from "effect/testing"
import { Permission, Principal, ServiceSpec, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, AgentTool, Approvers, ListApprovals, Runs } from "effect-spec-agents/agent"
import { type ScriptedCall, scriptedModel } from "effect-spec-agents/testing"
import { AgentDeps, RunContext, SpecToolset, Tool, Toolset } from "effect-spec-agents/tools"
import { databases } from "./databases.ts"
import { all, asAda, asColleague, outcome } from "./fixtures.ts"

const refunds: Array<string> = []

class Refund extends ServiceSpec<Refund>()("refund", { description: "Refund.", reads: { amount: Schema.Int } })
  .permissions(Permission.SignedIn)
  .approval({ by: Permission.make(({ principal }) => principal.id === "sam"), when: ({ args }) => args.amount > 100 })
  .service(({ args, principal }) => Effect.sync(() => void refunds.push(`${args.amount} as ${principal.id}`))) {}

const description = "Another agent."
const Billing = Agent.make("billing", { systemPrompt: "billing", toolsets: [SpecToolset.make({ refund: Refund })] })
const Desk = Agent.make("desk", { tools: [AgentTool.make(Billing, { description })] })
const Front = Agent.make("front", {
  toolsets: [Toolset.prefixed("ask_", Toolset.make("agents", [AgentTool.make(Desk, { description })]))]
})

const refund = (amount: number): ScriptedCall => ({ name: "refund", arguments: { amount } })
/** The scripted model makes the calls that its prompt lists as JSON, and then says their results. */
const doing = (...calls: ReadonlyArray<ScriptedCall>) => JSON.stringify(calls)
const ask = (name: string, ...calls: ReadonlyArray<ScriptedCall>) => ({ name, arguments: { prompt: doing(...calls) } })
const obedient = () =>
  scriptedModel(({ prompt, results }) => ({
    usage: { outputTokens: 1 },
    ...(results.length > 0 || prompt === "[]"
      ? { text: JSON.stringify(results.map(({ result }) => result)) }
      : { calls: JSON.parse(prompt) })
  }))

const subRunsOf = (runId: string) =>
  Effect.map(Stream.runCollect(Runs.events(runId)), (events) => [
    ...new Set(events.flatMap((event) => AgentTool.subRunOf(event)?.runId ?? []))
  ])

/** A desk whose billing agent stops in its first call of `hold`. `entered` gives that sub-run's id. */
const holding = () => {
  const [entered, released] = [Deferred.makeUnsafe<string>(), Deferred.makeUnsafe<void>()]
  const hold = Tool.make("hold", {
    description: "Waits.",
    idempotent: true,
    timeout: "1 day",
    handler: () =>
      RunContext.use(({ runId }) => Effect.andThen(Deferred.succeed(entered, runId), Deferred.await(released)))
  })
  const billing = Agent.make("billing", { tools: [hold] })
  const desk = Agent.make("desk", { toolTimeout: "1 second", tools: [AgentTool.make(billing, { description })] })
  const start = desk.fork({ prompt: doing(ask("billing", { name: "hold" })) })
  return { desk, start, entered: Deferred.await(entered), release: Deferred.succeed(released, undefined) }
}

const memory = { name: "memory", layer: Layer.merge(AgentStore.layerMemory, Transactor.layerNone) }

describe.each([memory, ...databases])("$name", (store) => {
  const App = Layer.merge(ListApprovals.layer, Approvers.layer([Front])).pipe(
    Layer.provideMerge([Refund.layer, obedient().layer]),
    Layer.provideMerge(store.layer),
    Layer.merge(Logger.layer([]))
  )
  layer(App)((it) => {
    const rule = (name: string, body) =>
      it.effect(name, () => {
        refunds.length = 0
        const model = obedient()
        const test = Effect.scoped(Effect.gen(() => body(model)))
        return asAda(Principal.use((user) => Effect.provide(test, [model.layer, AgentDeps.layer({ user })])))
      })

    rule(
      "approvals two levels down pause the outermost run, keep their deciders, and cost each token once",
      function* (model) {
        const paused = yield* Front.handle(doing(ask("ask_desk", ask("billing", refund(5), refund(500)))))
        expect(paused).toMatchObject({ status: "awaiting_approval", usage: { outputTokens: 3 } })
        expect(paused.approvals).toMatchObject([{ arguments: { amount: 5 } }, { arguments: { amount: 500 } }])
        expect(yield* Runs.get(paused.runId)).toEqual(paused)
        const [small, large] = paused.approvals.map(({ id }) => id)
        const inbox = yield* asColleague("sam")(ListApprovals.dispatch())
        expect(inbox.items).toMatchObject([{ id: large, runId: paused.runId, agent: "billing" }])
        expect(yield* outcome(Front.decide(large, { approve: true }))).toBe("NotPermitted")

        yield* Front.decide(small, { approve: true })
        expect((yield* Front.resume(paused.runId)).approvals).toMatchObject([{ id: large }])
        yield* asColleague("sam")(Front.decide(large, { approve: true, arguments: { amount: 400 } }))
        expect(yield* Front.resume(paused.runId)).toMatchObject({ status: "completed", usage: { outputTokens: 6 } })
        expect([refunds, model.requests.length]).toEqual([["5 as ada", "400 as ada"], 6])
      }
    )

    rule("the parent's events name the sub-run, and ask for its approvals under the parent's call", function* () {
      const { runId, approvals } = yield* Desk.handle(doing(ask("billing", refund(5), refund(6))))
      const events = yield* Stream.runCollect(Runs.events(runId))
      const { callId } = events.find(({ type }) => type === "tool_call")
      expect(events.filter(({ type }) => type === "approval_requested")).toMatchObject(
        approvals.map((approval) => ({ callId, approval }))
      )
      const [subRunId] = yield* subRunsOf(runId)
      expect(yield* Runs.get(subRunId)).toMatchObject({ status: "awaiting_approval", approvals })
      expect(yield* outcome(asColleague("bob")(Runs.get(subRunId)))).toBe("NotFound")
    })

    for (const [how, end] of [
      ["a cancel", ({ runId }) => Runs.cancel(runId)],
      ["a new prompt", ({ conversationId }) => Front.withConversation(conversationId).handle(doing())]
    ] as const) {
      rule(`${how} cancels the paused sub-runs and withdraws their approvals`, function* () {
        const paused = yield* Front.handle(doing(ask("ask_desk", ask("billing", refund(5)))))
        yield* end(paused)
        const [desk] = yield* subRunsOf(paused.runId)
        const [billing] = yield* subRunsOf(desk)
        expect(yield* Effect.forEach([desk, billing], Runs.get)).toMatchObject(Array(2).fill({ status: "cancelled" }))
        expect(yield* outcome(Front.decide(paused.approvals[0].id, { approve: true }))).toBe("Conflict")
      })
    }

    rule("a parent that ends without its sub-run's answer cancels it", function* () {
      const { runId, approvals } = yield* Desk.handle(doing(ask("billing", refund(5))))
      yield* Desk.decide(approvals[0].id, { approve: true })
      expect((yield* Agent.make("desk", {}).resume(runId)).text).toContain("outcome_unknown")
      const [subRunId] = yield* subRunsOf(runId)
      expect([(yield* Billing.resume(subRunId)).status, refunds]).toEqual(["cancelled", []])
    })

    rule("cancelling a working parent stops its sub-run, and keeps its usage", function* () {
      const { start, entered } = holding()
      const { runId } = yield* start
      const subRunId = yield* entered
      expect(yield* Runs.cancel(runId)).toMatchObject({ status: "cancelled", usage: { outputTokens: 2 } })
      expect((yield* Runs.get(subRunId)).status).toBe("cancelled")
    })

    rule("a sub-run has no timeout", function* () {
      const { start, entered, release } = holding()
      const { result } = yield* start
      yield* Effect.all([entered, TestClock.adjust("2 seconds"), release])
      expect(JSON.parse((yield* result).text)).toEqual([{ text: "[{}]" }])
    })

    rule("after a shutdown the sub-run is found again, not started twice", function* (model) {
      const { desk, start, entered, release } = holding()
      const { runId } = yield* Effect.scoped(Effect.tap(start, entered))
      yield* release
      expect(yield* desk.resume(runId)).toMatchObject({ status: "completed", usage: { outputTokens: 4 } })
      expect([yield* subRunsOf(runId), model.requests.length]).toEqual([[yield* entered], 4])
    })

    rule("the parent's approvalHandler stands in for the owner, and for nobody else", function* () {
      const desk = Agent.make("desk", {
        tools: [AgentTool.make(Billing, { description })],
        approvalHandler: () => Effect.succeed({ approve: true, arguments: { amount: 2 } })
      })
      expect((yield* desk.handle(doing(ask("billing", refund(5))))).status).toBe("completed")
      expect((yield* desk.handle(doing(ask("billing", refund(500))))).status).toBe("awaiting_approval")
      expect(refunds).toEqual(["2 as ada"])
    })

    rule("nesting stops at maxDepth, and the model that went too deep is told", function* () {
      const front = Agent.make("front", { tools: [AgentTool.make(Desk, { description, maxDepth: 1 })] })
      expect((yield* front.handle(doing(ask("desk", ask("billing"))))).text).toContain("too_deep")
    })

    rule("a sub-run that fails is a failed call, and its parent goes on", function* () {
      const { text } = yield* Desk.handle(doing({ name: "billing", arguments: { prompt: "not JSON" } }))
      expect(JSON.parse(text)).toMatchObject([{ error: { message: expect.stringContaining('"billing" failed') } }])
    })

    rule("a sub-run's conversation is deleted with its parent's", function* () {
      const { conversations } = yield* AgentStore
      const { runId, conversationId } = yield* Desk.handle(doing(ask("billing")))
      const subRun = yield* Runs.get((yield* subRunsOf(runId))[0])
      yield* conversations.remove(conversationId)
      expect(yield* outcome(conversations.get(subRun.conversationId))).toBe("NotFound")
    })

    rule("a sub-run goes on only through its parent", function* () {
      const { runId, approvals } = yield* Desk.handle(doing(ask("billing", refund(5))))
      yield* Desk.decide(approvals[0].id, { approve: true })
      const [subRunId] = yield* subRunsOf(runId)
      expect(yield* Effect.flip(Billing.resume(subRunId))).toMatchObject({ _tag: "Conflict" })
      expect(refunds).toEqual([])
      expect((yield* Desk.resume(runId)).status).toBe("completed")
      expect(refunds).toHaveLength(1)
    })

    rule("a sub-run's conversation is not listed", function* () {
      const { conversationId } = yield* Desk.handle(doing(ask("billing")))
      expect(yield* all((yield* AgentStore).conversations.list)).toMatchObject([{ id: conversationId }])
    })
  })
})
