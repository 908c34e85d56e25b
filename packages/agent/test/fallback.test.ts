import { describe, expect, it } from "@effect/vitest"
import { Config, Effect, Stream } from "effect"
import { Agent, AgentStore, Capability, RunError } from "effect-spec-agents/agent"
import { serve, vendors } from "../../models/test/vendors.ts"
import { calling, on } from "./onVendors.ts"
import { call, calls, during, overloaded, scenario, tool } from "./shop.ts"

const retry = { times: 1, baseDelay: 0 }
const pairs = vendors.flatMap((first) =>
  vendors.filter((other) => other !== first).map((other) => [first, other] as const)
)

it.live.each(pairs)("%s fails mid-stream after a write, %s goes on from there, and the write happens once", ([a, b]) =>
  Effect.gen(function* () {
    let written = 0
    const first = yield* serve(a, (_, at) =>
      at === 0
        ? { ...calling("pay"), reasoning: { text: "Pay it.", signature: "b3du" } }
        : { ...calling("pay"), text: "Half", breakOff: "drop" }
    )
    const second = yield* serve(b, [calling("look"), { text: "Paid." }])
    const tools = [tool("pay", () => Effect.sync(() => ++written)), tool("look", () => Effect.void)]
    const agent = Agent.make("a", { tools, retry, fallback: second.env.MODEL })
    const { run, stored } = yield* Effect.gen(function* () {
      const run = yield* agent.handle("Pay.")
      return { run, stored: yield* (yield* AgentStore).runs.events(run.runId, 0) }
    }).pipe(on(first, second))

    expect([run.text, written]).toEqual(["Paid.", 1])
    // The servers refuse a history that their vendor would.
    const { history, body } = second.requests[0]!
    expect(history.map(({ type }) => type).filter((type) => type !== "signature")).toEqual(["user", "call", "result"])
    expect(JSON.stringify(body)).not.toMatch(/b3du|Pay it|Half/)
    expect(stored.filter(({ type }) => type.startsWith("model_"))).toMatchObject([
      { step: 1, provider: a, finishReason: "tool-calls", usage: { outputTokens: 10 } },
      { step: 2, provider: a, error: {} },
      { type: "model_retry", step: 2 },
      { step: 2, provider: a, error: {} },
      { type: "model_fallback", step: 2, from: first.env.MODEL, to: second.env.MODEL },
      { step: 2, provider: b, finishReason: "tool-calls" },
      { step: 3, provider: b, finishReason: "stop" }
    ])
  })
)

describe("with two vendors", () => {
  const both = (...scripts: [Parameters<typeof serve>[1], Parameters<typeof serve>[1]]) =>
    Effect.all([serve("anthropic", scripts[0]), serve("google", scripts[1])])

  it.live("a spent quota falls back at once, the step names who answered, and a resumed run stays there", () =>
    Effect.gen(function* () {
      const [first, second] = yield* both(["spent-quota"], [calling("pay"), { text: "Paid." }])
      const tools = [tool("pay", () => Effect.void, { destructive: true })]
      const agent = Agent.make("a", { tools, fallback: ["", second.env.MODEL] })
      yield* Effect.gen(function* () {
        const { runId, approvals } = yield* agent.handle("Pay.")
        yield* agent.decide(approvals[0]!.id, { approve: true })
        const { runs } = yield* AgentStore
        const { steps } = yield* runs.claim({ id: runId, epoch: (yield* runs.get(runId)).epoch, leaseUntil: 0 })
        expect(steps).toMatchObject([{ provider: "google", model: "gemini-3-pro-preview" }])
        expect((yield* agent.resume(runId)).text).toBe("Paid.")
      }).pipe(on(first, second))
      expect(first.requests).toHaveLength(1)
    })
  )

  it.live.each([
    ["circuit_open", 1],
    ["prompt_refused", 0]
  ] as const)("a capability's %s sends %i requests to the fallback", ([code, count]) =>
    Effect.gen(function* () {
      const [first, second] = yield* both([], [{ text: "Hi." }])
      const refusing = Capability.make({
        wrapModelCall: (next, request) =>
          request.model.provider === "anthropic" ? Stream.fail(new RunError({ code, message: "No." })) : next(request)
      })
      const agent = Agent.make("a", { capabilities: [refusing], fallback: second.env.MODEL })
      yield* Effect.ignore(agent.handle("Hi.")).pipe(on(first, second))
      expect(second.requests).toHaveLength(count)
    })
  )

  it.live("when all fail, the run fails with the last one's cause", () =>
    Effect.gen(function* () {
      const [first, second] = yield* both(["spent-quota"], [{ status: 401 }])
      const failure = yield* Effect.flip(Agent.make("a", { fallback: second.env.MODEL }).handle("Hi.")).pipe(
        on(first, second)
      )
      expect(failure).toMatchObject({ code: "model_error", message: "The model provider refused the API key." })
    })
  )

  it.live("a fallback that lacks its key is refused before anything is asked", () =>
    Effect.gen(function* () {
      const first = yield* serve("anthropic", [])
      const agent = Agent.make("a", { fallback: Config.String("FALLBACK_MODEL").pipe(Config.withDefault("google:x")) })
      expect((yield* Effect.flip(agent.handle("Hi.")).pipe(on(first))).message).toMatch(
        /^a, fallback: GOOGLE_\w+ is not set/
      )
      expect(first.requests).toEqual([])
    })
  )

  it.live("`with` sends one call to another model, and leaves the agent as it was", () =>
    Effect.gen(function* () {
      const [first, second] = yield* both([{ text: "First." }], [{ text: "Second." }])
      const agent = Agent.make("a", { provider: "anthropic" })
      const runs = yield* Effect.all([agent.with({ model: second.env.MODEL }).handle("Hi."), agent.handle("Hi.")]).pipe(
        on(first, second)
      )
      expect(runs.map(({ text }) => text)).toEqual(["Second.", "First."])
    })
  )
})

it.effect(
  "the stored events give the time and tokens of each attempt, and the time of each tool, without the provider's words",
  scenario(
    (_, at) =>
      Effect.delay(
        Effect.succeed(
          [{ error: overloaded }, { ...calls(call("slow"), call("slow")), usage: { inputTokens: 7 } }, "Done."][at]!
        ),
        100
      ),
    function* () {
      const agent = Agent.make("a", { retry, tools: [tool("slow", () => Effect.sleep(50))] })
      const { runId } = yield* during("1 second", agent.handle("Go."))
      const events = yield* (yield* AgentStore).runs.events(runId, 0)
      expect(events.filter(({ type }) => type.endsWith("_span"))).toMatchObject([
        { startedAt: 0, endedAt: 100, error: { code: "broken_reply" } },
        { startedAt: 100, firstOutputAt: 200, endedAt: 200, usage: { inputTokens: 7 } },
        { tool: "slow", startedAt: 200, endedAt: 250 },
        { tool: "slow", startedAt: 250, endedAt: 300 },
        { startedAt: 300, endedAt: 400, finishReason: "stop" }
      ])
      expect(JSON.stringify(events)).not.toContain("secret detail")
    }
  )
)

describe.each(vendors)("%s", (vendor) => {
  it.live("reasoning under a budget is asked for in the vendor's terms, and streams as its own events", () =>
    Effect.gen(function* () {
      const server = yield* serve(vendor, [{ reasoning: { text: "Hm.", signature: "c2ln" }, text: "Hi." }])
      const agent = Agent.make("a", { reasoning: { budgetTokens: 4000 } })
      const events = yield* Stream.runCollect(agent.stream("Hi.")).pipe(on(server))
      expect(events.filter((event) => "delta" in event)).toMatchObject([
        { type: "reasoning_delta", delta: "Hm." },
        { type: "text_delta", delta: "Hi." }
      ])
      expect(server.requests[0]!.body).toMatchObject(
        {
          anthropic: { thinking: { type: "enabled", budget_tokens: 4000 } },
          google: { generationConfig: { thinkingConfig: { thinkingBudget: 4000, includeThoughts: true } } },
          openai: { reasoning: { effort: "medium" } },
          "openai-compatible": { reasoning_effort: "medium" }
        }[vendor]
      )
    })
  )

  it.live("each request begins with the one before it, across steps and runs", () =>
    Effect.gen(function* () {
      const thought = { reasoning: { text: "Hm.", signature: "c2ln" } }
      const server = yield* serve(vendor, (_, at) => (at % 3 < 2 ? { ...thought, ...calling("b") } : { text: "Done." }))
      const tools = ["b", "a"].map((name) => tool(name, () => Effect.succeed({ z: 1, a: 2 })))
      const agent = Agent.make("a", { systemPrompt: "Be brief.", tools })
      yield* Effect.flatMap(agent.handle("One."), (run) =>
        agent.withConversation(run.conversationId).handle("Two.")
      ).pipe(on(server))
      const sent = server.requests.map(({ body }) =>
        JSON.stringify(
          [body.tools, body.system ?? body.systemInstruction, ...(body.messages ?? body.input ?? body.contents)],
          (key, value) => (key === "cache_control" ? undefined : value)
        ).slice(0, -1)
      )
      expect(sent.slice(1).map((text, at) => text.startsWith(sent[at]!))).toEqual(Array(5).fill(true))
    })
  )
})
