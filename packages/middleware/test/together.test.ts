// Features in combination, through an agent with a scripted model.
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Latch, Logger, Schema, Stream, Tracer } from "effect"
import { AiError } from "effect/ai"
import { TestClock } from "effect/testing"
import { FieldMarking } from "effect-spec-agents"
import { Agent, AgentStore, AgentTool, Memory, UsageTracker } from "effect-spec-agents/agent"
import { CircuitBreaker, CostGuard, OutputGuard, PromptGuard } from "effect-spec-agents/middleware"
import { Models } from "effect-spec-agents/models"
import { layerPrincipal, type Script, type ScriptedModel, scriptedModel } from "effect-spec-agents/testing"
import { Tool } from "effect-spec-agents/tools"
import { serve } from "../../models/test/vendors.ts"
import { on } from "../../agent/test/onVendors.ts"

const as = ({ layer }: ScriptedModel) => Effect.provide([layer, AgentStore.layerMemory, layerPrincipal("ada")])
const calling = (name: string, args: unknown = {}) => ({ calls: [{ name, arguments: args }] })
const failing = (reason: AiError.AiErrorReason) => ({ error: AiError.make({ module: "m", method: "m", reason }) })
const isSummary = ({ instructions }: { readonly instructions: string }) => instructions.includes("Write the summary")
const retry = { times: 0 }

describe("a refused prompt", () => {
  it.effect("is judged once, and stays out for an agent without the guard", () => {
    const [model, judged] = [scriptedModel(() => "Hi."), [] as Array<string>]
    const guard = PromptGuard.make({ check: (text) => judged.push(text) > 1 })
    return Effect.gen(function* () {
      const agent = Agent.make("a", { capabilities: [guard] })
      const { run } = yield* Effect.flip(agent.handle("Rude"))
      yield* agent.withConversation(run.conversationId).handle("Hello")
      yield* Agent.make("a", {}).withConversation(run.conversationId).handle("Again")
      expect(judged).toEqual(["Rude", "Hello"])
      expect(JSON.stringify(model.requests)).not.toContain("Rude")
    }).pipe(as(model))
  })

  it.effect("stays out when its run was stopped before the verdict", () => {
    const [model, asked] = [scriptedModel(() => "Hi."), Latch.makeUnsafe()]
    const check = (text: string) =>
      asked.isOpen() ? Effect.succeed(text !== "Rude") : Effect.andThen(asked.open, Effect.never)
    const agent = Agent.make("a", { capabilities: [PromptGuard.make({ check })] })
    return Effect.gen(function* () {
      const chat = agent.withConversation((yield* agent.startConversation()).id)
      const first = yield* Effect.forkChild(chat.handle("Rude"))
      yield* Effect.andThen(asked.await, Fiber.interrupt(first))
      yield* chat.handle("Hello")
      expect(JSON.stringify(model.requests)).not.toContain("Rude")
    }).pipe(as(model))
  })

  it.effect("stays out of a summary that has to be cut", () => {
    const full = failing(new AiError.InvalidRequestError({ description: "prompt is too long: 9 tokens > 8 maximum" }))
    let summaries = 0
    const model = scriptedModel((request) =>
      (isSummary(request) ? summaries++ === 0 : JSON.stringify(request.messages).length > 2500) ? full : "Ok."
    )
    const agent = Agent.make("a", { retry, capabilities: [PromptGuard.make({ maxLength: 1500 })] })
    return Effect.gen(function* () {
      const chat = agent.withConversation((yield* agent.startConversation()).id)
      yield* Effect.flip(chat.handle("rude ".repeat(2000)))
      for (const letter of "abcd") yield* chat.handle(letter.repeat(1000))
      expect(summaries).toBeGreaterThan(1)
      expect(JSON.stringify(model.requests).includes("rude")).toBe(false)
    }).pipe(as(model))
  })
})

describe("OutputGuard reads a structured answer as its reader will", () => {
  const answer = { note: 'The key:\nAKIA0123456789ABCDEF, for "Falcon"' }
  const answering = (options: Parameters<typeof OutputGuard.make<never>>[0], script: Script) =>
    Agent.make("a", { outputSchema: Schema.Struct({ note: Schema.String }), capabilities: [OutputGuard.make(options)] })
      .handle("Go.")
      .pipe(as(scriptedModel(script)))

  it.effect.each([
    calling("final_answer", answer),
    { text: [...JSON.stringify(answer)] },
    { text: `The 5" one: ${JSON.stringify(answer)}` },
    { text: JSON.stringify(JSON.stringify(answer)) }
  ])("redacting", (reply) =>
    Effect.map(answering({ redact: OutputGuard.secrets }, [reply]), ({ output }) =>
      expect(output).toEqual({ note: 'The key:\n[redacted], for "Falcon"' })
    )
  )

  it.effect("where it is cut off", () =>
    Effect.map(
      answering({ redact: OutputGuard.secrets }, [{ text: JSON.stringify(answer).slice(0, 45), finish: "length" }]),
      ({ text }) => expect(text).toBe('{"note":"The key:\\n[redacted], for ')
    )
  )

  it.effect("blocking", () =>
    Effect.map(Effect.flip(answering({ block: ['"Falcon"'] }, [calling("final_answer", answer)])), (error) =>
      expect(error).toMatchObject({ code: "output_refused" })
    )
  )
})

it.live("OutputGuard leaves no copy of redacted reasoning in reasoning_details", () =>
  Effect.gen(function* () {
    const text = "The key is AKIA0123456789ABCDEF."
    const call = { index: 0, id: "a", type: "function", function: { name: "look", arguments: "{}" } }
    const deltas = [{ reasoning: text, reasoning_details: [{ type: "reasoning.text", text }] }, { tool_calls: [call] }]
    const events = deltas.map((delta) => JSON.stringify({ choices: [{ index: 0, delta }] }))
    const body = [...events, "[DONE]"].map((data) => `data: ${data}\n\n`).join("")
    for (const provider of ["openai-compatible", "openrouter"]) {
      const reply = { status: 200, headers: { "content-type": "text/event-stream" }, body }
      const server = yield* serve("openai-compatible", [reply, { text: "Done." }])
      const layer = Models.layer(`${provider}:m`, { apiKey: "none", baseUrl: server.origin })
      const agent = Agent.make("a", { capabilities: [OutputGuard.make({ redact: OutputGuard.secrets })] })
      yield* agent.handle("Go.").pipe(on({ ...server, layer }))
      expect(JSON.stringify(server.requests[1]!.body)).not.toContain("AKIA")
    }
  })
)

it.effect("notes are not written into a summary, where erasing them would not reach", () => {
  const model = scriptedModel((_, at) => (at === 0 ? calling("memory_write", { name: "diet", text: "Vegan" }) : "Ok."))
  const agent = Agent.make("a", { compaction: { aboveTokens: 100 }, capabilities: [Memory.make()] })
  return Effect.gen(function* () {
    yield* agent.handle("Note it.")
    const chat = agent.withConversation((yield* agent.startConversation()).id)
    for (const letter of "ab") yield* chat.handle(letter.repeat(300))
    expect(JSON.stringify(model.requests.at(-1))).toContain("Vegan")
    expect(model.requests.filter(isSummary).map((it) => JSON.stringify(it).includes("Vegan"))).toEqual([false])
  }).pipe(as(model))
})

describe("a secret argument", () => {
  const parameters = { pin: FieldMarking.secret(Schema.String) }
  const unlock = Tool.make("unlock", { description: "Unlock.", parameters, handler: () => Effect.void })

  it.effect("is in no span or log when a provider's error quotes it", () => {
    const [spans, logs] = [[] as Array<Tracer.NativeSpan>, [] as Array<string>]
    const tracer = Tracer.make({ span: (options) => spans[spans.push(new Tracer.NativeSpan(options)) - 1]! })
    const quoting = failing(new AiError.InvalidRequestError({ description: 'Bad input: {"pin":"hunter2"}' }))
    return Effect.gen(function* () {
      yield* Effect.flip(Agent.make("a", { tools: [unlock], fallback: "other:model" }).handle("Open."))
      const exits = spans.map(({ status }) => status._tag === "Ended" && status.exit)
      expect(JSON.stringify(exits)).not.toContain("hunter2")
      expect(logs.join()).toContain("InvalidRequestError")
      expect(logs.join()).not.toContain("hunter2")
    }).pipe(
      as(scriptedModel([calling("unlock", { pin: "hunter2" }), quoting, quoting])),
      Effect.withTracer(tracer),
      Effect.provide(Logger.layer([Logger.map(Logger.formatJson, (line) => void logs.push(line))]))
    )
  })

  it.effect("is in no audit record on its way to a sub-agent", () => {
    const porter = AgentTool.make(Agent.make("porter", { tools: [unlock] }), { description: "Opens doors." })
    const script = [calling("porter", { prompt: "Use hunter2" }), calling("unlock", { pin: "hunter2" }), "Ok.", "Ok."]
    return Effect.gen(function* () {
      yield* Agent.make("a", { tools: [porter] }).handle("Open.")
      const { slice } = yield* (yield* AgentStore).audit.list({})
      const records = yield* slice({ offset: 0, limit: 10, ordering: [] })
      expect(records).toHaveLength(2)
      expect(JSON.stringify(records)).not.toContain("hunter2")
    }).pipe(as(scriptedModel(script)))
  })
})

describe("CircuitBreaker on model calls", () => {
  const capabilities = () => [CircuitBreaker.make({ failures: 2 })]

  it.effect("opens after outages and broken replies, not refusals, and lets a call try later", () => {
    const refused = failing(new AiError.InvalidRequestError({ description: "No." }))
    const down = failing(new AiError.InternalProviderError({ description: "Down." }))
    const model = scriptedModel([refused, refused, down, { text: "Half", finish: "none" }, { text: ["Up", "."] }])
    const agent = Agent.make("a", { retry, capabilities: capabilities() })
    return Effect.gen(function* () {
      const errors = yield* Effect.replicateEffect(Effect.flip(agent.handle("Hi")), 5)
      expect(errors.map(({ code }) => code)).toEqual([...Array(4).fill("model_error"), "circuit_open"])
      yield* TestClock.adjust("30 seconds")
      const events = yield* Stream.runCollect(agent.stream("Hi"))
      expect(events.flatMap((event) => (event.type === "text_delta" ? event.delta : []))).toEqual(["Up", "."])
    }).pipe(as(model), Effect.provide(Logger.layer([])))
  })

  it.live("sends the step straight to the fallback while it is open", () =>
    Effect.gen(function* () {
      const first = yield* serve("anthropic", () => ({ text: "Half", breakOff: "drop" }))
      const second = yield* serve("google", () => ({ text: "Hi." }))
      const agent = Agent.make("a", { retry, fallback: second.env.MODEL, capabilities: capabilities() })
      yield* Effect.replicateEffect(agent.handle("Hi"), 4).pipe(on(first, second))
      expect([first.requests.length, second.requests.length]).toEqual([2, 4])
    })
  )
})

it.effect("CostGuard counts a sub-agent's calls with its run's, across a pause, and starts afresh for the next", () => {
  const pay = Tool.make("pay", { description: "Pay.", destructive: true, handler: () => Effect.void })
  const clerk = AgentTool.make(Agent.make("clerk", { tools: [pay], maxTokens: 100 }), { description: "Pays." })
  const guard = CostGuard.make({ tokens: 10_000 })
  const agent = Agent.make("a", { tools: [clerk], maxTokens: 100, capabilities: [guard] })
  const usage = { inputTokens: 3000, outputTokens: 200 }
  const script = [calling("clerk", { prompt: "Pay." }), calling("pay"), { text: "Paid." }, { text: "Hi." }]
  return Effect.gen(function* () {
    const { runId, approvals } = yield* agent.handle("Pay.")
    yield* agent.decide(approvals[0]!.id, { approve: true })
    expect(yield* Effect.flip(agent.resume(runId))).toMatchObject({ code: "budget_exceeded" })
    expect(yield* UsageTracker.ofBudget(guard, runId)).toMatchObject({ spent: 9600, reserved: 0 })
    expect((yield* agent.handle("Hi")).text).toBe("Hi.")
  }).pipe(as(scriptedModel(script.map((reply) => ({ ...reply, usage })))))
})
