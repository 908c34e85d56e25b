import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema, Stream } from "effect"
import { TestClock } from "effect/testing"
import { dispatch, Principal } from "effect-spec-agents"
import {
  Agent,
  AgentStore,
  DecideApproval,
  type Decision,
  ListApprovals,
  type Run,
  Runs
} from "effect-spec-agents/agent"
import { SpecToolset, Tool, Toolset } from "effect-spec-agents/tools"
import {
  allResults,
  as,
  call,
  calls,
  cancel,
  CancelOrder,
  Clerk,
  codes,
  failureTag,
  note,
  people,
  Refund,
  refund,
  refusal,
  scenario,
  Shop,
  shopping,
  told,
  tool,
  write,
  writes
} from "./shop.ts"

const yes = { approve: true } as const
const decide = ({ approvals }: Run, decision: Decision = yes, at = 0) => Clerk.decide(approvals[at]!.id, decision)
const statuses = ({ runId }: Run) =>
  AgentStore.use(({ approvals }) => Effect.map(approvals.ofRun(runId), (all) => all.map(({ status }) => status)))
const listed = Effect.map(ListApprovals.dispatch(), ({ items }) => items.map(({ tool }) => tool))
const cancelling = [calls(cancel("o1")), "Done."]

describe("what is gated", () => {
  it.effect(
    "a service spec waits for its owner, and then runs once",
    scenario(cancelling, function* (model) {
      const run = yield* Clerk.handle("Cancel.")
      expect(run).toMatchObject({
        status: "awaiting_approval",
        approvals: [
          { tool: "cancel_order", arguments: { id: "o1" }, summary: "Cancel order", confirm: "Cancel this order?" }
        ]
      })
      expect(yield* Clerk.resume(run.runId)).toEqual(run)
      yield* decide(run)
      expect(yield* writes).toEqual([])
      const runs = yield* Effect.all([Clerk.resume(run.runId), Clerk.resume(run.runId)], { concurrency: 2 })
      expect([...runs, yield* Clerk.resume(run.runId)]).toMatchObject(
        Array(3).fill({ status: "completed", approvals: [] })
      )
      expect([yield* writes, yield* statuses(run), model.requests.length]).toEqual([["cancel o1 as ada"], ["used"], 2])
    })
  )

  it.effect(
    "requireApproval gates any tool, and exempt lifts the default",
    scenario([calls(cancel("o1"), call("list_orders"))], function* () {
      const agent = Agent.make("a", {
        capabilities: [shopping],
        exempt: ["cancel_order"],
        requireApproval: ["list_orders"]
      })
      expect((yield* agent.handle("Go.")).approvals).toMatchObject([{ tool: "list_orders" }])
      expect(yield* writes).toEqual(["cancel o1 as ada"])
    })
  )

  it.effect(
    "exempt cannot lift a spec's own approval",
    scenario([calls(refund(5), refund(500))], function* () {
      const run = yield* Agent.make("a", { capabilities: [shopping], exempt: ["refund"] }).handle("Refund.")
      expect(run.approvals).toMatchObject([{ arguments: { amount: 500 } }])
      expect(yield* writes).toEqual(["refund 5 to ada as ada"])
    })
  )

  it.effect(
    "a gate follows a tool through renaming and prefixing",
    scenario(
      [calls(call("shop_drop", { id: "o1" }), call("shop_pay", { id: "o2", amount: 500 })), "Done."],
      function* () {
        const toolsets = [Toolset.prefixed("shop_", SpecToolset.make({ drop: CancelOrder, pay: Refund }))]
        const agent = Agent.make("a", { toolsets, exempt: ["shop_pay"] })
        const { runId, approvals } = yield* agent.handle("Go.")
        expect(approvals.map(({ tool }) => tool)).toEqual(["shop_drop", "shop_pay"])
        yield* agent.decide(approvals[0]!.id, yes)
        yield* as(people.manager)(agent.decide(approvals[1]!.id, yes))
        yield* agent.resume(runId)
        expect(yield* writes).toEqual(["cancel o1 as ada", "refund 500 to ada as ada"])
      }
    )
  )

  it.effect(
    "nobody is asked about a call that dispatch would refuse",
    scenario(
      [calls(cancel("bobs"), cancel("shipped"), cancel("nope"), call("cancel_order")), "No."],
      function* (model) {
        expect(yield* statuses(yield* Clerk.handle("Cancel."))).toEqual([])
        expect(codes(model)).toEqual(["not_permitted", "not_open", "not_found", "invalid_arguments"])
      }
    )
  )

  it.effect(
    "a round pauses once, and nothing after the first gated call runs until all are decided",
    scenario(
      [calls(note("a"), cancel("o1"), note("b"), cancel("o2"), call("get_order", { id: "o1" })), "Done."],
      function* (model) {
        const run = yield* Clerk.handle("Go.")
        expect(run.approvals.map((approval) => approval.arguments)).toEqual([{ id: "o1" }, { id: "o2" }])
        yield* decide(run)
        expect((yield* Clerk.resume(run.runId)).approvals).toEqual([run.approvals[1]])
        expect(yield* writes).toEqual(["note a"])
        yield* decide(run, { approve: false, reason: "Keep it." }, 1)
        yield* Clerk.resume(run.runId)
        expect(yield* writes).toEqual(["note a", "cancel o1 as ada", "note b"])
        expect(told(model).slice(3)).toEqual([
          refusal("denied", { message: "The call was denied: Keep it." }),
          { id: "o1", status: "cancelled" }
        ])
      }
    )
  )

  it.effect(
    "a plain destructive tool is gated, and its approval shows the decoded arguments",
    scenario([calls(call("wipe", '{"days": "3"}')), "Done."], function* () {
      const Wipe = Tool.make("wipe", {
        description: "Wipe.",
        destructive: true,
        summary: "Wipe old rows",
        parameters: {
          days: Schema.Int,
          hard: Schema.Boolean.pipe(Schema.withDecodingDefaultKey(Effect.succeed(false)))
        },
        handler: (args) => write(JSON.stringify(args))
      })
      const agent = Agent.make("a", { tools: [Wipe] })
      const run = yield* agent.handle("Wipe.")
      expect(run.approvals).toEqual([
        { id: expect.any(String), tool: "wipe", summary: "Wipe old rows", arguments: { days: 3, hard: false } }
      ])
      yield* decide(run)
      yield* agent.resume(run.runId)
      expect(yield* writes).toEqual(['{"days":3,"hard":false}'])
    })
  )
})

describe("what an approval is bound to", () => {
  it.effect(
    "one call: the same call again, under the same id, is asked about again",
    scenario(
      () => calls({ ...refund(5), id: "same" }),
      function* () {
        const first = yield* Clerk.handle("Refund.")
        yield* decide(first)
        const second = yield* Clerk.resume(first.runId)
        expect([second.status, yield* statuses(first), (yield* writes).length]).toEqual([
          "awaiting_approval",
          ["used", "pending"],
          1
        ])
      }
    )
  )

  it.effect(
    "its arguments: it is asked again if a server value has changed since",
    scenario([calls(cancel("o1"))], function* () {
      let id = "o1"
      const toolServerArguments = () => ({ cancel_order: { bound: { id } } })
      const agent = Agent.make("a", {
        toolsets: [SpecToolset.make({ cancel_order: CancelOrder }, { toolServerArguments })]
      })
      const run = yield* agent.handle("Cancel.")
      yield* decide(run)
      id = "o2"
      expect((yield* agent.resume(run.runId)).approvals).toMatchObject([{ arguments: { id: "o2" } }])
      expect(yield* writes).toEqual([])
    })
  )

  it.effect(
    "the approved call goes through all of dispatch again, and uses the approval up even if refused",
    scenario(cancelling, function* (model) {
      const run = yield* Clerk.handle("Cancel.")
      yield* decide(run)
      yield* Shop.useSync(({ orders }) => (orders[0]!.ownerId = "bob"))
      yield* Clerk.resume(run.runId)
      expect([codes(model), yield* writes, yield* statuses(run)]).toEqual([["not_permitted"], [], ["used"]])
    })
  )

  it.effect(
    "it is stored before it is announced",
    scenario(cancelling, function* () {
      const seen: Array<unknown> = []
      const check = Effect.map(listed, (tools) => seen.push(tools))
      yield* Clerk.on("approvalRequested", () => check)
      yield* Stream.runForEach(Clerk.stream("Cancel."), ({ type }) =>
        type === "approval_requested" ? check : Effect.void
      )
      expect(seen).toEqual([["cancel_order"], ["cancel_order"]])
    })
  )
})

describe("who decides", () => {
  const strangers = [people.bob, people.otherAda, people.otherManager]

  it.effect(
    "the owner alone, where the spec names no approver or its `when` is false",
    scenario([calls(cancel("o1"), refund(5))], function* () {
      const run = yield* Clerk.handle("Go.")
      for (const person of [...strangers, people.manager]) {
        for (const at of [0, 1]) expect(yield* as(person)(failureTag(decide(run, yes, at)))).toBe("NotFound")
        expect(yield* as(person)(listed)).toEqual([])
      }
      expect(yield* as(Principal.anonymous)(failureTag(decide(run)))).toBe("NotPermitted")
      expect(yield* listed).toEqual(["cancel_order", "refund"])
    })
  )

  it.effect(
    "with approval.by, someone of the tenant who passes it; the call still runs as the owner",
    scenario([calls(refund(500)), "Done."], function* () {
      const run = yield* Clerk.handle("Refund.")
      expect([yield* failureTag(decide(run)), yield* listed]).toEqual(["NotPermitted", []])
      for (const person of strangers) {
        expect(yield* as(person)(Effect.all([failureTag(decide(run)), listed]))).toEqual(["NotFound", []])
      }
      const { items } = yield* as(people.manager)(ListApprovals.dispatch())
      expect(items).toMatchObject([
        { runId: run.runId, agent: "clerk", ownerId: "ada", arguments: { amount: 500, payee: "ada" } }
      ])
      expect(yield* as(people.manager)(DecideApproval.dispatch({ id: items[0]!.id, approve: true }))).toMatchObject({
        status: "approved"
      })
      expect(yield* as(people.manager)(failureTag(Clerk.resume(run.runId)))).toBe("NotFound")
      yield* Clerk.resume(run.runId)
      expect(yield* writes).toEqual(["refund 500 to ada as ada"])
    })
  )

  it.effect(
    "an owner who passes approval.by decides, unless it must be someone else",
    scenario([calls(refund(500, "mias"), call("close_shop"))], function* () {
      const run = yield* as(people.manager)(Clerk.handle("Go."))
      expect(yield* as(people.manager)(listed)).toEqual(["refund"])
      expect(yield* as(people.manager)(failureTag(decide(run, yes, 1)))).toBe("NotPermitted")
      yield* as(people.manager)(decide(run))
      yield* as({ ...people.manager, id: "max" })(decide(run, yes, 1))
      expect(yield* as(people.manager)(statuses(run))).toEqual(["approved", "approved"])
    })
  )

  it.effect(
    "no model: neither over MCP, nor as a tool, nor from inside one",
    scenario(
      [
        calls(cancel("o1")),
        ({ prompt }) => calls(call("decide", { id: prompt, approve: true }), call("inside")),
        "No."
      ],
      function* (model) {
        const run = yield* Clerk.handle("Cancel.")
        const { id } = run.approvals[0]!
        const toolsets = [SpecToolset.make({ decide: DecideApproval })]
        yield* Agent.make("a", { toolsets, tools: [tool("inside", () => decide(run))], exempt: ["decide"] }).handle(id)
        expect(codes(model)).toEqual(["not_permitted", "not_permitted"])
        expect(yield* failureTag(dispatch(DecideApproval, { id, approve: true }, { call: { transport: "mcp" } }))).toBe(
          "NotPermitted"
        )
        expect(yield* statuses(run)).toEqual(["pending"])
      }
    )
  )
})

describe("the decision", () => {
  it.effect(
    "the first is final",
    scenario(cancelling, function* (model) {
      const run = yield* Clerk.handle("Cancel.")
      yield* decide(run, { approve: false })
      expect(yield* Effect.flip(decide(run))).toMatchObject({
        _tag: "Conflict",
        message: "The approval is already denied."
      })
      yield* Clerk.resume(run.runId)
      expect([codes(model), yield* writes]).toEqual([["denied"], []])
    })
  )

  it.effect(
    "it expires after 7 days, and the model is told denied",
    scenario(cancelling, function* (model) {
      const run = yield* Clerk.handle("Cancel.")
      yield* TestClock.adjust(7 * 86_400_000 - 1)
      expect(yield* listed).toEqual(["cancel_order"])
      yield* TestClock.adjust(1)
      expect([yield* listed, yield* failureTag(decide(run))]).toEqual([[], "Conflict"])
      yield* Clerk.resume(run.runId)
      expect([told(model), yield* writes]).toEqual([
        [refusal("denied", { message: "Nobody approved the call in time." })],
        []
      ])
    })
  )

  it.effect(
    "changed arguments are decoded, the server's stay fixed, and the model is told",
    scenario([calls(refund(50)), "Done."], function* (model) {
      const run = yield* Clerk.handle("Refund.")
      expect(yield* Effect.flip(decide(run, { approve: true, arguments: { id: "o1", amount: "some" } }))).toMatchObject(
        { issues: [{ path: ["arguments", "amount"] }] }
      )
      expect(
        yield* failureTag(DecideApproval.dispatch({ id: run.approvals[0]!.id, approve: false, arguments: {} }))
      ).toBe("ServiceValidationError")
      yield* decide(run, { approve: true, arguments: { id: "o1", amount: "20", payee: "bob" } })
      yield* Clerk.resume(run.runId)
      expect(yield* writes).toEqual(["refund 20 to ada as ada"])
      expect(told(model)).toEqual([{ _note: 'The approver changed the arguments to {"id":"o1","amount":20}.' }])
    })
  )

  it.effect(
    "an owner who raises the amount past the limit needs a manager, and the model still hears of the change",
    scenario([calls(refund(50)), "Done."], function* (model) {
      const run = yield* Clerk.handle("Refund.")
      yield* decide(run, { approve: true, arguments: { id: "o1", amount: 900 } })
      const again = yield* Clerk.resume(run.runId)
      expect([again.status, yield* writes, yield* failureTag(decide(again))]).toEqual([
        "awaiting_approval",
        [],
        "NotPermitted"
      ])
      yield* as(people.manager)(decide(again))
      yield* Clerk.resume(run.runId)
      expect(yield* writes).toEqual(["refund 900 to ada as ada"])
      expect(told(model)).toEqual([{ _note: expect.stringContaining('"amount":900') }])
    })
  )

  it.effect(
    "changed arguments grant nothing",
    scenario(cancelling, function* (model) {
      const run = yield* Clerk.handle("Cancel.")
      const refused = yield* Effect.flip(decide(run, { approve: true, arguments: { id: "bobs" } }))
      expect(refused).toMatchObject({ issues: [{ path: ["arguments", "id"], code: "not_permitted" }] })
      yield* decide(run, { approve: true, arguments: { id: "o2" } })
      yield* Shop.useSync(({ orders }) => void (orders[1]!.ownerId = "bob"))
      yield* Clerk.resume(run.runId)
      expect([codes(model), yield* writes]).toEqual([["not_permitted"], []])
    })
  )

  it.effect(
    "the note on changed arguments hides the server's, and nothing that only shares a name",
    scenario([calls(call("send", { to: { payee: "a" } })), "Done."], function* (model) {
      const Send = Tool.make("send", {
        description: "Send.",
        destructive: true,
        parameters: { to: Schema.Struct({ payee: Schema.String }) },
        handler: () => Effect.void
      })
      const fixing: typeof Send = {
        ...Send,
        call: (raw, host) =>
          Send.call(raw, {
            ...host,
            gate: (request, connection) => host.gate({ ...request, fixed: ["payee"] }, connection)
          }),
        revise: (asked, _, changed) => Send.revise(asked, [], changed)
      }
      const approvalHandler = () => Effect.succeed({ ...yes, arguments: { to: { payee: "b" } } })
      yield* Agent.make("a", { tools: [fixing], approvalHandler }).handle("Send.")
      expect(told(model)).toEqual([{ _note: 'The approver changed the arguments to {"to":{"payee":"b"}}.' }])
    })
  )
})

describe("withdrawal", () => {
  it.effect(
    "a new prompt withdraws what waits for the owner, whatever it says",
    scenario([calls(cancel("o1"), cancel("o2")), "Fine."], function* (model) {
      const run = yield* Clerk.handle("Cancel.")
      yield* Clerk.withConversation(run.conversationId).handle(`I approve ${run.approvals[1]!.id}.`)
      expect(yield* failureTag(decide(run, yes, 1))).toBe("Conflict")
      expect(yield* Clerk.resume(run.runId)).toMatchObject({ status: "cancelled", approvals: [] })
      expect([yield* statuses(run), yield* writes]).toEqual([["withdrawn", "withdrawn"], []])
      expect(allResults(model)).toMatchObject([refusal("cancelled"), refusal("cancelled")])
    })
  )

  it.effect(
    "cancelling a paused run withdraws its approvals",
    scenario(cancelling, function* () {
      const run = yield* Clerk.handle("Cancel.")
      expect(yield* Runs.cancel(run.runId)).toMatchObject({ status: "cancelled", approvals: [] })
      expect([yield* statuses(run), yield* listed]).toEqual([["withdrawn"], []])
    })
  )

  it.effect(
    "a run that fails in the round that would have asked leaves nothing pending",
    scenario([calls(cancel("o1"))], function* () {
      const agent = Agent.make("a", {
        capabilities: [shopping, { wrapRun: (next) => Effect.andThen(next, Effect.die("late")) }]
      })
      expect([yield* failureTag(agent.handle("Cancel.")), yield* listed]).toEqual(["RunFailed", []])
    })
  )

  it.effect(
    "a run that paused just as it was taken over does no work, so it cannot end with an approval pending",
    scenario(cancelling, function* () {
      const run = yield* Clerk.handle("Cancel.")
      const store = yield* AgentStore
      // What a reader saw a moment before the pause: a running run whose lease is out.
      const get = (id: string) =>
        Effect.map(store.runs.get(id), (record) => ({ ...record, status: "running" as const, leaseUntil: 0 }))
      const Broken = Agent.make("clerk", { systemPrompt: Effect.die("broken") })
      expect(
        yield* Effect.provideService(Broken.resume(run.runId), AgentStore, { ...store, runs: { ...store.runs, get } })
      ).toEqual(run)
    })
  )
})

describe("an inline approvalHandler", () => {
  const deciding = (decision: (args: Schema.JsonObject) => Decision) =>
    Agent.make("clerk", {
      capabilities: [shopping],
      approvalHandler: (approval) => Effect.succeed(decision(approval.arguments))
    })

  it.effect(
    "decides without a pause, and its decisions are stored",
    scenario([calls(cancel("o1"), cancel("o2")), "Done."], function* (model) {
      const run = yield* deciding(({ id }) => (id === "o1" ? yes : { approve: false })).handle("Cancel.")
      expect([run.status, codes(model), yield* statuses(run)]).toEqual([
        "completed",
        ["ok", "denied"],
        ["used", "denied"]
      ])
    })
  )

  it.effect(
    "stands in for the owner only",
    scenario(
      () => calls(refund(500)),
      function* () {
        const run = yield* deciding(() => yes).handle("Refund.")
        expect([yield* statuses(run), yield* writes]).toEqual([["pending"], []])
      }
    )
  )

  it.effect(
    "cannot pass a manager's gate by changing the arguments",
    scenario(
      () => calls(refund(5)),
      function* () {
        const run = yield* deciding(() => ({ ...yes, arguments: { id: "o1", amount: 500 } })).handle("Refund.")
        expect([run.approvals.map((approval) => approval.arguments.amount), yield* writes]).toEqual([[500], []])
      }
    )
  )

  it.effect(
    "has its faulty arguments told to the model",
    scenario([calls(refund(5)), "Hm."], function* (model) {
      yield* deciding(() => ({ ...yes, arguments: {} })).handle("Refund.")
      expect([codes(model), yield* writes]).toEqual([["invalid_arguments"], []])
    })
  )
})
