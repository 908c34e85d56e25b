import { describe, expect, layer } from "@effect/vitest"
import { Effect, Layer, Logger, Schema, Stream } from "effect"
import { TestClock } from "effect/testing"
import { Permission, Principal, ServiceSpec, ServiceValidationError, Transactor } from "effect-spec-agents"
import {
  Agent,
  AgentStore,
  AgentTool,
  Approvers,
  DecideApproval,
  GetApproval,
  ListMessages,
  PrincipalResolver,
  type Run,
  Runs
} from "effect-spec-agents/agent"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { SpecToolset } from "effect-spec-agents/tools"
import { databases } from "./databases.ts"

const refunded: Array<number> = []
const closed = new Set<string>()
const has = (role: string) => Permission.make(({ principal }) => principal.role === role)

/** Staff approve more than 100. A gold customer may be refunded up to 2,000, and others up to 1,000. */
class Refund extends ServiceSpec<Refund>()("refund", {
  description: "Refund.",
  reads: { order: Schema.String, amount: Schema.Int }
})
  .instance(({ order }) => Effect.succeed(order === "none" ? undefined : { order, ownerId: order.split(" ")[0] }))
  .permissions(Permission.row<{ ownerId?: string }>(({ principal, instance }) => instance.ownerId === principal.id))
  .validate(({ args, principal }) =>
    args.amount > (principal.role === "gold" ? 2000 : 1000)
      ? ServiceValidationError.at(["amount"], "Too much.")
      : undefined
  )
  .precondition({ code: "closed", reason: "It is closed.", holds: ({ args }) => !closed.has(args.order) })
  .approval({ by: has("staff"), when: ({ args }) => args.amount > 100 })
  .service(({ args }) => Effect.sync(() => void refunded.push(args.amount))) {}

const toolsets = [SpecToolset.make({ refund: Refund })]
const Desk = Agent.make("desk", { toolsets })

/** The scripted model makes the call that its prompt names. */
const model = scriptedModel(({ prompt, results }) => (results.length > 0 ? "Done." : { calls: [JSON.parse(prompt)] }))
const refund = (amount: number) => JSON.stringify({ name: "refund", arguments: { order: "ada 1", amount } })

const as = (id: string, role?: string) =>
  Effect.fnUntraced(function* <A, E, R>(effect: Effect.Effect<A, E, R>) {
    return yield* Effect.provide(effect, layerPrincipal({ ...(yield* Principal), id, role }))
  })
const [asSam, asSue] = [as("sam", "staff"), as("sue", "staff")]
const idOf = ({ approvals }: Run) => approvals[0]!.id
const approve = (run: Run, more: object = {}) => DecideApproval.dispatch({ id: idOf(run), approve: true, ...more })
const edit = (run: Run, amount: number, order = "ada 1") => approve(run, { arguments: { order, amount } })
const seen = (run: Run) => GetApproval.dispatch({ id: idOf(run) })

const memory = { name: "memory", layer: Layer.merge(AgentStore.layerMemory, Transactor.layerNone) }
const App = Layer.mergeAll(DecideApproval.layer, GetApproval.layer, ListMessages.layer, Approvers.layer([Desk])).pipe(
  Layer.provideMerge([Refund.layer, model.layer, Logger.layer([])])
)

describe.each([memory, ...databases])("$name", (store) => {
  layer(Layer.provideMerge(App, store.layer))((it) => {
    const rule = (name: string, body) =>
      it.effect(name, () => {
        refunded.length = 0
        closed.clear()
        return Effect.provide(Effect.gen(body), layerPrincipal({ id: "ada", tenantId: crypto.randomUUID() }))
      })

    rule("a decider learns that the call was applied, and nobody else does", function* () {
      const run = yield* Desk.handle(refund(500))
      yield* asSam(approve(run, { reason: "A regular" }))
      expect(yield* asSam(seen(run))).not.toHaveProperty("outcome")
      yield* Desk.resume(run.runId)
      expect(yield* asSue(seen(run))).toMatchObject({
        decision: { approve: true, by: "sam", reason: "A regular" },
        outcome: { type: "applied" }
      })
      expect(Object.keys((yield* seen(run)).decision!)).toEqual(["approve", "at"])
      const abroad = Effect.provide(seen(run), layerPrincipal({ id: "sam", role: "staff", tenantId: "other" }))
      expect(yield* Effect.forEach([as("bob")(seen(run)), abroad], Effect.flip)).toMatchObject(
        Array(2).fill({ _tag: "NotFound" })
      )
    })

    rule("a decider learns why it was refused", function* () {
      const run = yield* Desk.handle(refund(500))
      yield* asSam(approve(run))
      closed.add("ada 1")
      yield* Desk.resume(run.runId)
      expect((yield* asSam(seen(run))).outcome).toEqual({ type: "refused", code: "closed", message: "It is closed." })
    })

    rule("a decider learns why it was asked again, and so does the next", function* () {
      const run = yield* Desk.handle(refund(50))
      yield* edit(run, 500)
      const again = yield* Desk.resume(run.runId)
      const code = "further_approval"
      expect((yield* seen(run)).outcome).toMatchObject({ type: "asked_again", code, approvalId: idOf(again) })
      expect((yield* asSam(seen(again))).askedAgain).toMatchObject({ code })
      yield* Effect.andThen(asSam(approve(again)), Desk.resume(run.runId))
      expect((yield* seen(run)).outcome).toEqual({ type: "applied" })
    })

    rule("of two who decide at once, the second learns who was first", function* () {
      const run = yield* Desk.handle(refund(500))
      const both = [asSam(approve(run)), asSue(approve(run, { approve: false }))]
      const [sam, sue] = yield* Effect.all(both, { concurrency: 2, mode: "result" })
      const [late, first] = sam!._tag === "Success" ? [sue, "approved by sam"] : [sam, "denied by sue"]
      expect(late).toMatchObject({ failure: { _tag: "Conflict", message: `The approval is already ${first}.` } })
      const twice = yield* Effect.flip((sam!._tag === "Success" ? asSam : asSue)(approve(run)))
      expect(twice.message).not.toContain(" by ")
    })

    rule("an approval is shown as expired from the moment that it is", function* () {
      const run = yield* Desk.handle(refund(500))
      yield* TestClock.adjust("7 days")
      expect((yield* seen(run)).status).toBe("expired")
    })

    rule("a bad edit is an error at its field, and the approval is still there for a good one", function* () {
      const run = yield* Desk.handle(refund(500))
      closed.add("ada 2")
      const edits = [edit(run, 5000), edit(run, 500, "none"), edit(run, 500, "bob 1"), edit(run, 500, "ada 2")]
      expect(yield* Effect.forEach(edits, (bad) => Effect.flip(asSam(bad)))).toMatchObject([
        { issues: [{ path: ["arguments", "amount"], message: "Too much." }] },
        ...["not_found", "not_permitted", "closed"].map((code) => ({
          issues: [{ path: ["arguments", "order"], code }]
        }))
      ])
      yield* Effect.andThen(asSam(edit(run, 300)), Desk.resume(run.runId))
      expect(refunded).toEqual([300])
    })

    rule("an edit's error is whole where it repeats a word of the edit", function* () {
      const run = yield* Desk.handle(refund(500))
      expect((yield* Effect.flip(asSam(edit(run, 5000, "ada much")))).message).toContain("Too much.")
      const { message } = yield* Effect.flip(asSam(approve(run, { arguments: { order: "a", amount: "integer" } })))
      expect(message).not.toContain("[secret]")
    })

    rule("an edit is checked with the rights that the resolver gives its owner now", function* () {
      const run = yield* Desk.handle(refund(500))
      const decide = (amount: number, found: (who) => Effect.Effect<{ principal: Principal }, string>) =>
        Desk.decide(idOf(run), { approve: true, arguments: { order: "ada 1", amount } }).pipe(
          Effect.provide(PrincipalResolver.layer(found)),
          asSam
        )
      const gold = (who: Principal) => Effect.succeed({ principal: { ...who, role: "gold" } })
      expect(yield* Effect.flip(decide(1500, () => Effect.fail("down")))).toMatchObject({ code: "owner_unresolved" })
      expect(yield* Effect.flip(decide(2500, gold))).toMatchObject({ issues: [{ path: ["arguments", "amount"] }] })
      yield* decide(1500, gold)
    })

    rule("without a resolver, an edit is not refused for a role that is unknown", function* () {
      const asGold = as("ada", "gold")
      const run = yield* asGold(Desk.handle(refund(1900)))
      yield* Effect.andThen(asSam(edit(run, 1500)), asGold(Desk.resume(run.runId)))
      expect(refunded).toEqual([1500])
    })

    rule("the owner sees that staff edited the call", function* () {
      const run = yield* Desk.handle(refund(500))
      yield* asSam(edit(run, 300))
      const events = yield* Stream.runCollect(Desk.resumeStream(run.runId))
      const editedArguments = { order: "ada 1", amount: 300 }
      expect(events.find(({ type }) => type === "tool_result")).toMatchObject({ editedArguments })
      const { items } = yield* ListMessages.dispatch({ id: run.conversationId })
      expect(items.find(({ role }) => role === "tool")!.content).toMatchObject([{ editedArguments }])
      expect(yield* seen(run)).toMatchObject({
        arguments: editedArguments,
        decision: { askedArguments: { amount: 500 } }
      })
    })

    rule(
      "an approvalHandler lets small amounts pass and leaves the others to the owner, in a sub-run too",
      function* () {
        const approvalHandler = (approval: Run["approvals"][number]) =>
          Effect.succeed(Number(approval.arguments["amount"]) <= 10 ? ({ approve: true } as const) : undefined)
        const Front = Agent.make("front", { tools: [AgentTool.make(Desk, { description: "Desk." })], approvalHandler })
        const viaDesk = (amount: number) => JSON.stringify({ name: "desk", arguments: { prompt: refund(amount) } })
        for (const [agent, ask] of [
          [Agent.make("desk", { toolsets, approvalHandler }), refund],
          [Front, viaDesk]
        ] as const) {
          const [small, large] = [yield* agent.handle(ask(10)), yield* agent.handle(ask(50))]
          expect([small.status, (yield* Runs.get(large.runId)).status]).toEqual(["completed", "awaiting_approval"])
          yield* Effect.andThen(approve(large), agent.resume(large.runId))
        }
        expect(refunded).toEqual([10, 50, 10, 50])
      }
    )
  })
})
