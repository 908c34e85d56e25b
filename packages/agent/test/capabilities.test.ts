import { describe, expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { Agent, AgentStore, Capability, RunError, SpecCapability } from "effect-spec-agents/agent"
import { AgentConventions, RunContext, type Tool, ToolError } from "effect-spec-agents/tools"
import {
  allResults,
  call,
  calls,
  cancel,
  codes,
  during,
  note,
  overloaded,
  scenario,
  shopping,
  specs,
  told,
  tool,
  write,
  writes
} from "./shop.ts"

describe("wrappers", () => {
  const tracing = (name: string) =>
    Capability.make({
      wrapRun: (next) => Effect.andThen(write(`run>${name}`), Effect.ensuring(next, write(`run<${name}`))),
      wrapModelCall: (next, request) =>
        next(request).pipe(Stream.onStart(write(`model>${name}`)), Stream.onEnd(write(`model<${name}`))),
      wrapToolCall: (next) => Effect.andThen(write(`tool>${name}`), Effect.ensuring(next, write(`tool<${name}`)))
    })

  it.effect(
    "run in list order going in, and in reverse coming out",
    scenario([calls(note("x")), "Done."], function* () {
      yield* Agent.make("a", { capabilities: [tracing("a"), shopping, tracing("b")] }).handle("Go.")
      const model = "model>a model>b model<b model<a"
      expect((yield* writes).join(" ")).toBe(
        `run>a run>b ${model} tool>a tool>b note x tool<b tool<a ${model} run<b run<a`
      )
    })
  )

  it.effect(
    "see failures and pauses as what they are",
    scenario([{ error: overloaded }, calls(cancel("nope"), cancel("o1"))], function* () {
      const watching = Capability.make({
        wrapRun: (next) => Effect.tap(next, ({ status }) => write(status)),
        wrapModelCall: (next, request) => Stream.tapError(next(request), ({ _tag }) => write(_tag)),
        wrapToolCall: (next) => Effect.tapError(next, ({ _tag }) => write(_tag))
      })
      yield* during("1 second", Agent.make("a", { capabilities: [shopping, watching] }).handle("Go."))
      expect(yield* writes).toEqual(["AiError", "ToolError", "ApprovalRequired", "awaiting_approval"])
    })
  )

  it.effect(
    "cannot turn a pause into an answer",
    scenario([calls(cancel("o1"))], function* () {
      const swallowing = Capability.make({ wrapToolCall: (next) => Effect.orElseSucceed(next, () => "fine") })
      expect((yield* Agent.make("a", { capabilities: [shopping, swallowing] }).handle("Go.")).status).toBe(
        "awaiting_approval"
      )
    })
  )

  it.effect(
    "a run wrapper that tries twice asks once",
    scenario([calls(cancel("o1"))], function* () {
      const twice = Capability.make({ wrapRun: (next) => Effect.andThen(next, next) })
      expect((yield* Agent.make("a", { capabilities: [shopping, twice] }).handle("Go.")).approvals).toHaveLength(1)
    })
  )

  it.effect(
    "a model wrapper acts before text is streamed or stored",
    scenario([{ text: ["The pin is ", "1234"] }], function* () {
      const masking = Capability.make({
        wrapModelCall: (next, request) =>
          Stream.map(next(request), (part) =>
            part.type === "text-delta" ? { ...part, delta: part.delta.replace("1234", "****") } : part
          )
      })
      const { events, result } = yield* Agent.make("a", { capabilities: [masking] }).fork({ prompt: "Pin?" })
      const { text, conversationId } = yield* result
      const stored = yield* (yield* (yield* AgentStore).conversations.messages(conversationId)).slice({
        offset: 0,
        limit: 9,
        ordering: []
      })
      expect(text).toBe("The pin is ****")
      expect(JSON.stringify([stored, yield* Stream.runCollect(events)])).not.toMatch(/(is |")1234/)
    })
  )

  it.effect(
    "a ToolError refuses a call, and a RunError ends the run",
    scenario([calls(note("a")), calls(note("b"), note("c"))], function* (model) {
      const guard = Capability.make({
        wrapToolCall: (_, { retryCount }) =>
          retryCount === 0
            ? new ToolError({ code: "guarded", message: "No." })
            : new RunError({ code: "insisted", message: "Stop." })
      })
      expect(yield* Effect.flip(Agent.make("a", { capabilities: [shopping, guard] }).handle("Go."))).toMatchObject({
        code: "insisted",
        message: "Stop."
      })
      expect([codes(model), yield* writes]).toEqual([["guarded"], []])
    })
  )
})

describe("a write under a wrapper", () => {
  const paying = [calls(call("pay")), "Done."]
  const pay = <R>(then: Effect.Effect<unknown, ToolError, R>, metadata?: Partial<Tool.ToolMetadata>) =>
    tool("pay", () => Effect.andThen(write("paid"), then), metadata)
  const retrying = Capability.make({ wrapToolCall: (next) => Effect.retry(next, { times: 1 }) })

  it.effect(
    "runs once, even if it is asked for twice at once",
    scenario(paying, function* (model) {
      const hedging = Capability.make({ wrapToolCall: (next) => Effect.all([next, next], { concurrency: 2 }) })
      yield* during(
        1,
        Agent.make("a", { tools: [pay(Effect.as(Effect.sleep(1), 7))], capabilities: [hedging] }).handle("Pay.")
      )
      expect([told(model), yield* writes]).toEqual([[[7, 7]], ["paid"]])
    })
  )

  it.effect(
    "is reported as done, even if the wrapper then fails",
    scenario(paying, function* (model) {
      const late = Capability.make({
        wrapToolCall: (next) => Effect.andThen(next, new ToolError({ message: "Late." }))
      })
      yield* Agent.make("a", { tools: [pay(Effect.succeed(7))], capabilities: [late] }).handle("Pay.")
      expect(told(model)).toEqual([7])
    })
  )

  for (const [what, tool, code, times] of [
    ["timed out is not retried", pay(Effect.never), "outcome_unknown", 1],
    ["timed out is retried if it is idempotent", pay(Effect.never, { idempotent: true }), "outcome_unknown", 2],
    ["refused may be retried", pay(Effect.fail(new ToolError({ message: "Busy." }))), "tool_error", 2]
  ] as const) {
    it.effect(
      `that ${what}`,
      scenario(paying, function* (model) {
        yield* during("2 minutes", Agent.make("a", { tools: [tool], capabilities: [retrying] }).handle("Pay."))
        expect([codes(model), (yield* writes).length]).toEqual([[code], times])
      })
    )
  }
})

describe("tools and instructions", () => {
  it.effect(
    "follow the agent's own, in list order",
    scenario(["Hi."], function* ({ requests }) {
      const named = (name: string) => ({ tools: [tool(name, () => Effect.void)], instructions: `Use ${name}.` })
      yield* Agent.make("a", {
        systemPrompt: "Be kind.",
        capabilities: [named("z"), named("y")],
        tools: named("own").tools
      }).handle("Hello.")
      expect(requests[0]).toMatchObject({
        instructions: "Be kind.\n\nUse z.\n\nUse y.",
        tools: [{ name: "own" }, { name: "z" }, { name: "y" }]
      })
    })
  )

  it.effect(
    "SpecCapability adds only the conventions that the offered tools need",
    scenario(
      () => "Hi.",
      function* ({ requests }) {
        const { refusals, paging, ordering } = AgentConventions.defaults
        for (const capability of [
          SpecCapability.make(specs, { conventions: { handles: "Ids: {fields}." } }),
          SpecCapability.make(specs, { isToolListed: ({ name }) => name === "add_note" }),
          SpecCapability.make(specs, { isToolListed: () => false })
        ]) {
          yield* Agent.make("a", { capabilities: [capability] }).handle("Hello.")
        }
        expect(requests.map(({ instructions }) => instructions)).toEqual([
          [refusals, paging, ordering, 'Ids: "id".'].join("\n"),
          refusals,
          ""
        ])
      }
    )
  )

  it.effect(
    "RunContext tells a tool where its run stands",
    scenario(
      (_, at) => (at < 4 ? { ...calls(call("look", {}, `c${at}`)), usage: { outputTokens: 1 } } : "Done."),
      function* () {
        const seen: Array<ReadonlyArray<unknown>> = []
        const keys = new Set<string>()
        const look = tool("look", () =>
          RunContext.use(({ callId, retryCount, usage, messages, idempotencyKey }) => {
            keys.add(idempotencyKey)
            return seen.push([callId, retryCount, usage.outputTokens, messages.length]) < 3
              ? new ToolError({ message: "Again." })
              : Effect.void
          })
        )
        yield* Agent.make("a", { tools: [look] }).handle("Look.")
        expect(seen).toEqual([
          ["c0", 0, 1, 2],
          ["c1", 1, 2, 4],
          ["c2", 2, 3, 6],
          ["c3", 0, 4, 8]
        ])
        expect(keys.size).toBe(4)
      }
    )
  )
})

it.effect(
  "a result stays as it was given, in the store and for the model, though the app changes its object later",
  scenario([calls(call("look")), calls(call("look")), "Done."], function* (model) {
    const tally = { seen: 0 }
    const counting = Capability.make({
      tools: [tool("look", () => Effect.void, { readOnly: true })],
      wrapToolCall: () => Effect.sync(() => (tally.seen++, tally))
    })
    const { runId } = yield* Agent.make("a", { capabilities: [counting] }).handle("Go.")
    const events = yield* (yield* AgentStore).runs.events(runId, 0)
    const stored = events.flatMap((event) => (event.type === "tool_result" ? [event.result] : []))
    expect(stored).toEqual([{ seen: 1 }, { seen: 2 }])
    expect(allResults(model)).toEqual(stored)
  })
)

it.effect(
  "a report of progress stays as it was given, though the app changes its object later",
  scenario([calls(call("count")), "Done."], function* () {
    const report = { progress: 0 }
    const step = RunContext.use(({ deps }) => (report.progress++, deps.progress(report)))
    const { runId } = yield* Agent.make("a", { tools: [tool("count", () => Effect.andThen(step, step))] }).handle("Go.")
    const events = yield* (yield* AgentStore).runs.events(runId, 0)
    expect(events.flatMap((event) => (event.type === "progress" ? [event.report.progress] : []))).toEqual([1, 2])
  })
)

it.effect(
  "an agent's runs are each offered their own tools, though it keeps the last run's",
  scenario(
    () => "Hi.",
    function* ({ requests }) {
      const listed = ["get_order", "get_order", "list_orders", "get_order"]
      const isToolListed = ({ name }: { readonly name: string }) => name === listed[requests.length]
      const agent = Agent.make("a", { capabilities: [SpecCapability.make(specs, { isToolListed })] })
      yield* Effect.replicateEffect(agent.handle("Hello."), listed.length)
      expect(requests.flatMap(({ tools }) => tools.map(({ name }) => name))).toEqual(listed)
      expect(requests.map(({ instructions }) => instructions.includes("hasNext"))).toEqual([false, false, true, false])
    }
  )
)
