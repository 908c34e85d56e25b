import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Exit, Layer, Schema, Scope } from "effect"
import { TestClock } from "effect/testing"
import { FieldMarking, Mount, Permission, Presenter, ServiceSpec, SpecRegistry } from "effect-spec-agents"
import { Agent, AgentStore, Capability, FailurePolicy, Runs } from "effect-spec-agents/agent"
import { SpecToolset, Tool, ToolError } from "effect-spec-agents/tools"
import {
  call,
  calls,
  cancel,
  Clerk,
  codes,
  during,
  failureTag,
  refusal,
  scenario,
  told,
  tool,
  write,
  writes
} from "./shop.ts"

const broken = (name: string, metadata: Partial<Tool.ToolMetadata> = {}) =>
  tool(
    name,
    () => Effect.andThen(write(name), Effect.die(new Error("Query failed", { cause: new Error("no table") }))),
    metadata
  )
const tools = [
  broken("read", { readOnly: true }),
  broken("save"),
  tool("refuse", () => new ToolError({ message: "No." }))
]
const under = (onFailure: FailurePolicy.Options["onFailure"]) =>
  Agent.make("a", { tools, capabilities: [FailurePolicy.make({ onFailure })] })
const retrying = Capability.make({ wrapToolCall: (next) => Effect.catchCause(next, () => next) })

describe("the failure policy", () => {
  it.effect(
    "show tells the model the cause, and that a write is in doubt",
    scenario([calls(call("read"), call("save")), "Sorry."], function* (model) {
      yield* under("show").handle("Go.")
      expect(told(model)).toEqual([
        refusal("internal", { message: "Query failed: no table" }),
        refusal("outcome_unknown", { message: expect.stringContaining("no table") })
      ])
    })
  )

  it.effect(
    "show keeps a secret argument out of the detail",
    scenario([calls(call("login", { password: "hunter2" })), "Sorry."], function* (model) {
      const login = Tool.make("login", {
        description: "Signs in.",
        readOnly: true,
        parameters: { password: FieldMarking.secret(Schema.String) },
        handler: ({ password }) => Effect.die(new Error(`Bad password ${password}`))
      })
      yield* Agent.make("a", { tools: [login], capabilities: [FailurePolicy.make({ onFailure: "show" })] }).handle(
        "Go."
      )
      expect(told(model)).toEqual([refusal("internal", { message: "Bad password [secret]" })])
    })
  )

  it.effect(
    "end fails the run without detail, is audited, and leaves declared failures alone",
    scenario([calls(call("refuse"), call("read"), call("save"))], function* () {
      const failure = yield* Effect.flip(under("end").handle("Go."))
      expect(failure).toMatchObject({ code: "internal", message: 'The tool "read" failed unexpectedly.' })
      const records = yield* (yield* (yield* AgentStore).audit.list({})).slice({ offset: 0, limit: 9, ordering: [] })
      expect([yield* writes, records.map(({ outcome }) => outcome)]).toEqual([["read"], ["internal", "tool_error"]])
    })
  )

  it.effect(
    "a function chooses for each call",
    scenario([calls(call("read")), calls(call("save"))], function* (model) {
      expect(yield* failureTag(under((_, { tool }) => (tool.readOnly ? "hide" : "end")).handle("Go."))).toBe(
        "RunFailed"
      )
      expect(told(model)).toEqual([refusal("internal", { message: "Something went wrong." })])
    })
  )
})

describe("a write outside a transaction", () => {
  it.effect(
    "is in doubt once it dies or says so, and no wrapper runs it again",
    scenario([calls(call("save"), call("send")), "Sorry."], function* (model) {
      const send = tool("send", () =>
        Effect.andThen(write("send"), new ToolError({ code: "outcome_unknown", message: "Lost." }))
      )
      yield* Agent.make("a", { tools: [...tools, send], capabilities: [retrying] }).handle("Go.")
      expect([codes(model), yield* writes]).toEqual([
        ["outcome_unknown", "outcome_unknown"],
        ["save", "send"]
      ])
    })
  )

  class Ship extends ServiceSpec<Ship>()("ship", {
    description: "Ship.",
    atomic: false,
    destructive: false,
    presenter: Presenter.make(Schema.Struct({ id: Schema.String }), () => JSON.parse("no") as { id: string })
  })
    .permissions(Permission.SignedIn)
    .service(() => write("ship")) {}

  it.effect(
    "is done when only its presenter fails",
    scenario([calls(call("ship")), "Done."], function* (model) {
      const agent = Agent.make("a", { toolsets: [SpecToolset.make({ ship: Ship })], capabilities: [retrying] })
      yield* Effect.provide(agent.handle("Go."), Ship.layer)
      expect([codes(model), told(model), yield* writes]).toMatchObject([["ok"], [{ done: true }], ["ship"]])
    })
  )
})

it.effect(
  "a granted approval expires like a pending one",
  scenario([calls(cancel("o1")), "Too late."], function* (model) {
    const { runId, approvals } = yield* Clerk.handle("Cancel.")
    yield* Clerk.decide(approvals[0]!.id, { approve: true })
    yield* TestClock.adjust("7 days")
    yield* Clerk.resume(runId)
    expect([told(model), yield* writes]).toEqual([
      [refusal("denied", { message: expect.stringContaining("expired") })],
      []
    ])
  })
)

it.effect(
  "no signal handler holds up a run, and a Scope that closes gives them ten seconds",
  scenario(["Hi."], function* () {
    const scope = yield* Scope.make()
    yield* Scope.provide(
      Clerk.on("started", () => Effect.never),
      scope
    )
    yield* Scope.provide(
      Clerk.on("completed", () => Effect.delay(write("mailed"), "3 seconds")),
      scope
    )
    expect([(yield* Clerk.handle("Hello.")).status, yield* writes]).toEqual(["completed", []])
    yield* during("13 seconds", Scope.close(scope, Exit.void))
    expect(yield* writes).toEqual(["mailed"])
  })
)

it.effect(
  "a run that works in this process is held though its lease is out, until it is cancelled elsewhere",
  scenario([calls(call("hold")), "Next."], function* () {
    const store = yield* AgentStore
    const entered = yield* Deferred.make<void>()
    const hold = tool("hold", () => Effect.andThen(Deferred.succeed(entered, undefined), Effect.never))
    const agent = Agent.make("a", { tools: [hold] })
    const starved = AgentStore.layer(Effect.succeed({ ...store, runs: { ...store.runs, renew: () => Effect.never } }))
    yield* Effect.gen(function* () {
      const { runId } = yield* agent.fork({ prompt: "Go." })
      yield* Effect.andThen(Deferred.await(entered), TestClock.adjust("15 seconds"))
      const { conversationId } = yield* Runs.get(runId)
      const [here, next] = [yield* AgentStore, agent.withConversation(conversationId).handle("Again.")]
      expect([yield* failureTag(next), yield* failureTag(here.conversations.remove(conversationId))]).toEqual([
        "Conflict",
        "Conflict"
      ])
      yield* store.runs.cancel(runId)
      expect((yield* next).text).toBe("Next.")
    }).pipe(Effect.provideContext(yield* Layer.build(starved)))
  })
)

it.effect(
  "a repeat gets the first answer though that call gave its caller's row away",
  scenario([], function* () {
    const row = { ownerId: "ada" }
    class GiveAway extends ServiceSpec<GiveAway>()("give_away", {
      description: "Give it away.",
      presenter: Schema.Struct({ ownerId: Schema.String })
    })
      .instance(() => Effect.succeed(row))
      .permissions(Permission.row<typeof row>(({ instance, principal }) => instance.ownerId === principal.id))
      .service(() => Effect.sync(() => Object.assign(row, { ownerId: "bob" }))) {}
    const mount = yield* Effect.provide(Mount.make(SpecRegistry.make(GiveAway), "http"), GiveAway.layer)
    const give = (idempotencyKey: string) => mount.call("give_away", {}, { idempotencyKey })
    expect([yield* give("k"), yield* give("k")]).toEqual(Array(2).fill({ ownerId: "bob" }))
    expect((yield* Effect.flip(give("other"))).status).toBe(403)
  })
)
