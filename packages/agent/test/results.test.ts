import { expect, it } from "@effect/vitest"
import { Effect, Schema, Stream } from "effect"
import { Permission, ServiceSpec } from "effect-spec-agents"
import { Agent } from "effect-spec-agents/agent"
import { SpecToolset, Tool, ToolError } from "effect-spec-agents/tools"
import {
  call,
  calls,
  cancel,
  Clerk,
  codes,
  during,
  GetOrder,
  note,
  refusal,
  scenario,
  specs,
  told,
  tool,
  writes
} from "./shop.ts"

it.effect(
  "a result is the agent audience's output",
  scenario([calls(call("get_order", { id: "o1" })), "Done."], function* (model) {
    yield* Clerk.handle("Look.")
    expect(model.requests[1]!.results).toEqual([
      { name: "get_order", result: { id: "o1", status: "open" }, isFailure: false }
    ])
  })
)

it.effect(
  "invalid arguments are answered with every issue, and the run goes on",
  scenario([calls(call("refund", { amount: "lots" })), "Sorry."], function* (model) {
    expect(yield* Clerk.handle("Refund.")).toMatchObject({ status: "completed", text: "Sorry." })
    const issues = expect.arrayContaining([["id"], ["amount"]].map((path) => expect.objectContaining({ path })))
    expect(told(model)).toMatchObject([refusal("invalid_arguments", { issues })])
  })
)

for (const sent of [
  '{"text": "a',
  "[1]",
  "7",
  "a note",
  '{"text": 1e999}',
  `{"text":${"[".repeat(9000)}${"]".repeat(9000)}}`
]) {
  it.effect(
    `unreadable arguments are invalid_arguments: ${sent.slice(0, 16)}`,
    scenario([calls(call("add_note", sent)), "Sorry."], function* (model) {
      yield* Clerk.handle("Note.")
      expect([codes(model), yield* writes]).toEqual([["invalid_arguments"], []])
    })
  )
}

it.effect(
  "an id too large for a number is refused, not rounded",
  scenario([calls(call("add_note", '{"text": 9007199254740993}')), "Done."], function* (model) {
    yield* Clerk.handle("Note.")
    expect([codes(model), yield* writes]).toEqual([["invalid_arguments"], []])
  })
)

it.effect(
  "empty arguments mean {}, and arguments encoded twice are read",
  scenario(
    [calls(...["", " \n", "null", '"{}"'].map((sent) => call("list_orders", sent))), "Done."],
    function* (model) {
      yield* Clerk.handle("List.")
      expect(codes(model)).toEqual(["ok", "ok", "ok", "ok"])
    }
  )
)

it.effect(
  "an unknown tool is answered with the nearest names",
  scenario([calls(call("getOrder"), call("constructor"), call("__proto__"), call("")), "Sorry."], function* (model) {
    yield* Clerk.handle("Look.")
    expect(codes(model)).toEqual(Array(4).fill("unknown_tool"))
    expect(told(model)[0]).toEqual(
      refusal("unknown_tool", { message: expect.stringContaining("names are: get_order") })
    )
  })
)

it.effect(
  "an unlisted tool is unknown, and is not named as a near one",
  scenario([calls(note("a")), "Sorry."], function* (model) {
    const toolsets = [SpecToolset.make(specs, { isToolListed: ({ name }) => name === "get_order" })]
    yield* Agent.make("a", { toolsets }).handle("Note.")
    expect(told(model)).toEqual([
      refusal("unknown_tool", { message: 'There is no tool named "add_note". The nearest names are: get_order.' })
    ])
    expect(yield* writes).toEqual([])
  })
)

it.effect(
  "a declared error, a missing row and a precondition are told by code and message",
  scenario([calls(note("x".repeat(21)), cancel("nope"), cancel("shipped")), "Sorry."], function* (model) {
    const events = yield* Stream.runCollect(Clerk.stream("Try."))
    expect(told(model)).toEqual([
      refusal("too_long", { message: "Be brief." }),
      refusal("not_found", { message: "Not found." }),
      refusal("not_open", { message: "It is not open." })
    ])
    expect(events.flatMap((event) => (event.type === "tool_result" ? [event.isFailure] : []))).toEqual([
      true,
      true,
      true
    ])
  })
)

const peek = calls(call("get_order", { id: "bobs" }))

it.effect(
  "two refusals leave the run going, and a new run counts afresh",
  scenario([peek, peek, "No.", peek, peek, "No."], function* (model) {
    const { conversationId } = yield* Clerk.handle("Peek.")
    expect((yield* Clerk.withConversation(conversationId).handle("Again.")).status).toBe("completed")
    expect(codes(model)).toEqual(["not_permitted"])
  })
)

it.effect(
  "the third refusal ends the run before any later call",
  scenario([peek, peek, calls(cancel("bobs"), note("a"))], function* () {
    expect(yield* Effect.flip(Clerk.handle("Peek."))).toMatchObject({
      code: "not_permitted",
      run: { status: "failed" }
    })
    expect(yield* writes).toEqual([])
  })
)

it.effect(
  "any other failure is internal, with no detail",
  scenario([calls(call("dies"), call("throws"), call("quits")), "Sorry."], function* (model) {
    const tools = [
      tool("dies", () => Effect.die("password"), { readOnly: true }),
      tool("throws", () => JSON.parse("password"), { idempotent: true }),
      tool("quits", () => Effect.interrupt, { readOnly: true })
    ]
    const events = yield* Stream.runCollect(Agent.make("a", { tools }).stream("Try."))
    expect(told(model)).toEqual(Array(3).fill(refusal("internal", { message: "Something went wrong." })))
    expect(JSON.stringify(events)).not.toContain("password")
  })
)

it.effect(
  "a call is interrupted after 60 seconds",
  scenario([calls(call("quick"), call("slow")), "Done."], function* (model) {
    const interrupted: Array<string> = []
    const sleeper = (name: string, millis: number) =>
      tool(name, () => Effect.onInterrupt(Effect.sleep(millis), () => Effect.sync(() => interrupted.push(name))), {
        readOnly: true
      })
    yield* during(
      "61 seconds",
      Agent.make("a", { tools: [sleeper("quick", 59_999), sleeper("slow", 60_001)] }).handle("Go.")
    )
    expect([codes(model), interrupted]).toEqual([["ok", "timeout"], ["slow"]])
  })
)

it.effect(
  "a tool's own timeout comes before the agent's",
  scenario([calls(call("patient"), call("plain")), "Done."], function* (model) {
    const wait = () => Effect.sleep("5 seconds")
    const tools = [
      tool("patient", wait, { readOnly: true, timeout: Infinity }),
      tool("plain", wait, { readOnly: true })
    ]
    yield* during("5 seconds", Agent.make("a", { tools, toolTimeout: "1 second" }).handle("Go."))
    expect(codes(model)).toEqual(["ok", "timeout"])
  })
)

class Stall extends ServiceSpec<Stall>()("stall", {
  description: "Stall.",
  reads: { early: Schema.Boolean },
  destructive: false
})
  .permissions(Permission.SignedIn)
  .validate(({ args }) => (args.early ? Effect.never : undefined))
  .service(() => Effect.never) {}

it.effect(
  "a write outside a transaction that times out is outcome_unknown, unless it had not begun",
  scenario([calls(call("stall", { early: false }), call("stall", { early: true })), "Hm."], function* (model) {
    const agent = Agent.make("a", { toolsets: [SpecToolset.make({ stall: Stall })] })
    yield* during("2 minutes", Effect.provide(agent.handle("Go."), Stall.layer))
    expect(codes(model)).toEqual(["outcome_unknown", "timeout"])
  })
)

it.effect(
  "a result over 100 KB, counted in bytes, is too_large, and such a write is reported as done",
  scenario([calls(call("fits"), call("read"), call("write")), "Done."], function* (model) {
    const of = (length: number) => () => Effect.succeed("é".repeat(length))
    const tools = [
      tool("fits", of(49_999), { readOnly: true }),
      tool("read", of(50_000), { readOnly: true }),
      tool("write", of(50_000))
    ]
    yield* Agent.make("a", { tools }).handle("Go.")
    expect(codes(model)).toEqual(["ok", "too_large", "ok"])
    expect(told(model)[2]).toEqual({ done: true, code: "too_large", message: expect.stringContaining("do not repeat") })
  })
)

it.effect(
  "a list that is too large says to lower the limit",
  scenario([calls(call("list_orders")), "Done."], function* (model) {
    yield* Agent.make("a", { toolsets: [SpecToolset.make(specs)], maxResultBytes: 50 }).handle("List.")
    expect(told(model)).toEqual([refusal("too_large", { message: expect.stringContaining('a smaller "limit"') })])
  })
)

it.effect(
  "a refusal over the limit keeps its code and the start of its message",
  scenario([calls(call("fetch")), "Sorry."], function* (model) {
    const tools = [tool("fetch", () => new ToolError({ code: "bad_gateway", message: "x".repeat(200_000) }))]
    yield* Agent.make("a", { tools }).handle("Go.")
    expect(told(model)).toEqual([refusal("bad_gateway", { message: "x".repeat(1000) })])
  })
)

it.effect(
  "a spec that a plain tool dispatches refuses in its own words",
  scenario([calls(call("peek", { id: "bobs" })), "No."], function* (model) {
    const Peek = Tool.make("peek", {
      description: "Peek.",
      parameters: { id: Schema.String },
      handler: GetOrder.dispatch
    })
    yield* Agent.make("a", { tools: [Peek] }).handle("Go.")
    expect(codes(model)).toEqual(["not_permitted"])
  })
)

it.effect(
  "a denial's reason is cut short if it is over the limit",
  scenario([calls(cancel("o1")), "Sorry."], function* (model) {
    const approvalHandler = () => Effect.succeed({ approve: false as const, reason: "x".repeat(200_000) })
    yield* Agent.make("a", { toolsets: [SpecToolset.make(specs)], approvalHandler }).handle("Cancel.")
    expect(told(model)).toEqual([refusal("denied", { message: "The call was denied: ".padEnd(1000, "x") })])
  })
)
