import { once } from "node:events"
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, Metric, Schema, Stream } from "effect"
import { AiError } from "effect/ai"
import { FetchHttpClient } from "effect/http"
import { Otlp } from "effect/observability"
import { FieldMarking } from "effect-spec-agents"
import { Agent, AgentStore, AgentTool } from "effect-spec-agents/agent"
import { CostGuard, Explain, Logging, Observability } from "effect-spec-agents/middleware"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { Tool, ToolError } from "effect-spec-agents/tools"

const usage = { inputTokens: 10, outputTokens: 5 }
const calling = (...calls) => ({ calls: calls.map(([name, args]) => ({ name, arguments: args })), usage })
const tool = (name, handler, more = {}) =>
  Tool.make(name, { description: "A tool.", parameters: { city: Schema.String }, destructive: false, handler, ...more })

const tools = [
  tool("weather", () => Effect.succeed({ sky: "overcast" })),
  tool("tides", ({ city }) => new ToolError({ code: "no_sea", message: `${city} has no sea.` })),
  tool("book", () => Effect.succeed({ booked: true }), { destructive: true })
]
const trip = [calling(["weather", { city: "Bern" }], ["tides", { city: "Bern" }]), { text: "Stay in.", usage }]
const booking = [{ ...calling(["book", { city: "Bern" }]), text: "Booking it." }, "Booked."]

const attributesOf = ({ attributes }) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]))

/** Runs a program on a scripted model, and gives its logs and what a collector on loopback was sent. */
const observe = async (script, program) => {
  const [bodies, logs] = [[], []]
  const collector = createServer(async (request, response) => (bodies.push(await json(request)), response.end("{}")))
  await once(collector.listen(0, "127.0.0.1"), "listening")
  const otlp = Otlp.layerJson({
    baseUrl: `http://127.0.0.1:${collector.address().port}`,
    resource: { serviceName: "a" }
  })
  const result = await program
    .pipe(
      Effect.provide([scriptedModel(script).layer, AgentStore.layerMemory, layerPrincipal("ada")]),
      Effect.provide(Layer.provide(otlp, FetchHttpClient.layer)),
      Effect.provide(Logger.layer([Logger.map(Logger.formatStructured, (entry) => void logs.push(entry))])),
      Effect.provideService(Metric.MetricRegistry, new Map()),
      Effect.runPromise
    )
    .finally(() => collector.close())
  const spans = bodies
    .flatMap(({ resourceSpans = [] }) => resourceSpans.flatMap(({ scopeSpans }) => scopeSpans[0].spans))
    .map((span) => ({ ...span, attributes: attributesOf(span) }))
  const { metrics } = bodies.findLast((body) => body.resourceMetrics).resourceMetrics[0].scopeMetrics[0]
  return {
    result,
    logs,
    metrics,
    span: (name) => spans.find((span) => span.name === name),
    all: JSON.stringify([bodies, logs])
  }
}

const guide = (options = {}, own = tools) =>
  Agent.make("guide", { tools: own, capabilities: [Logging.make(options), Observability.make(options)] })

describe("Logging and Observability", () => {
  it("export a run as GenAI spans and metrics, and log it, with no content", async () => {
    const { span, metrics, logs, all } = await observe(trip, guide().handle("Plan my weekend"))
    const parentSpanId = span("invoke_agent guide").spanId
    expect(span("chat scripted")).toMatchObject({
      parentSpanId,
      kind: 3,
      attributes: {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "scripted",
        "gen_ai.usage.input_tokens": 10
      }
    })
    expect(span("execute_tool weather")).toMatchObject({ parentSpanId, status: { code: 0 } })
    expect(span("execute_tool tides")).toMatchObject({ status: { code: 2 }, attributes: { "error.type": "no_sea" } })

    const { unit, histogram } = metrics.find(({ name }) => name === "gen_ai.client.token.usage")
    expect(unit).toBe("{token}")
    expect(histogram.dataPoints.map((point) => [attributesOf(point)["gen_ai.token.type"], point.sum])).toEqual([
      ["input", 20],
      ["output", 10]
    ])
    expect(metrics.map(({ name }) => name)).toContain("gen_ai.client.operation.duration")

    expect(logs.map(({ level, message, annotations }) => `${level} ${message}: ${annotations.outcome}`)).toEqual([
      "INFO Model call finished: tool-calls",
      "INFO Tool call finished: ok",
      "WARN Tool call failed: no_sea",
      "INFO Model call finished: stop",
      "INFO Run finished: completed"
    ])
    expect(all).not.toMatch(/weekend|Bern|overcast|Stay in/)
  })

  it("name a span's attributes and finish reasons as the conventions do", async () => {
    const usage = { inputTokens: { total: 10, cacheRead: 4, cacheWrite: 3 }, outputTokens: { total: 5, reasoning: 2 } }
    const detailed = {
      wrapModelCall: (next, request) =>
        Stream.map(next(request), (part) => (part.type === "finish" ? { ...part, usage } : part))
    }
    const agent = Agent.make("guide", { tools, reasoning: "low", capabilities: [Observability.make(), detailed] })
    const { span, result } = await observe(trip, agent.handle("Plan my weekend"))
    expect(span("chat scripted").attributes).toMatchObject({
      "gen_ai.request.stream": true,
      "gen_ai.request.reasoning.level": "low",
      "gen_ai.response.finish_reasons": { values: [{ stringValue: "tool_call" }] },
      "gen_ai.response.time_to_first_chunk": expect.any(Number),
      "gen_ai.usage.cache_read.input_tokens": 4,
      "gen_ai.usage.cache_write.input_tokens": 3,
      "gen_ai.usage.reasoning.output_tokens": 2
    })
    expect(span("execute_tool weather").attributes).toMatchObject({
      "gen_ai.agent.name": "guide",
      "gen_ai.conversation.id": result.conversationId
    })
    const refused = AiError.make({ module: "Test", method: "reply", reason: new AiError.InvalidRequestError({}) })
    const broken = await observe([{ error: refused }], Effect.flip(agent.handle("Hi")))
    const { attributes } = broken.span("chat scripted")
    expect(attributes["gen_ai.response.finish_reasons"]).toEqual({ values: [{ stringValue: "error" }] })
    expect(attributes).not.toHaveProperty(["gen_ai.response.time_to_first_chunk"])
  })

  it("show content when asked to", async () => {
    const { span, logs } = await observe(trip, guide({ content: true }).handle("Plan my weekend"))
    expect(JSON.parse(span("chat scripted").attributes["gen_ai.input.messages"])).toEqual([
      { role: "user", parts: [{ type: "text", content: "Plan my weekend" }] }
    ])
    expect(span("execute_tool weather").attributes["gen_ai.tool.call.result"]).toBe('{"sky":"overcast"}')
    expect(logs.at(-1).annotations.answer).toBe("Stay in.")
  })

  it("take a pause for neither an answer nor an error", async () => {
    const { span, logs } = await observe(booking, guide({ content: true }).handle("Book"))
    for (const { status, attributes } of [span("invoke_agent guide"), span("execute_tool book")]) {
      expect([status.code, attributes["spec_agents.outcome"]]).toEqual([0, "awaiting_approval"])
    }
    expect(logs.slice(1).map(({ level, message }) => `${level} ${message}`)).toEqual([
      "INFO Tool call paused",
      "INFO Run paused"
    ])
    expect(logs.at(-1).annotations).not.toHaveProperty("answer")
  })

  it.each([
    { status: 404, body: "No model of that name", content: false, code: "unknown_model", isShown: true },
    { status: 400, body: "Cannot parse: my diary", content: false, code: "request_refused", isShown: false },
    { status: 400, body: "Cannot parse: my diary", content: true, code: "request_refused", isShown: true }
  ])("give a provider's status, and its words unless they may quote hidden content: %j", async (given) => {
    const { status, body, content, code, isShown } = given
    const reason = new AiError.InvalidRequestError({ http: { response: { status, headers: {} }, body } })
    const agent = Agent.make("guide", { capabilities: [Observability.make({ content })] })
    const script = [{ error: AiError.make({ module: "Test", method: "reply", reason }) }]
    const { attributes } = (await observe(script, Effect.flip(agent.handle("Hi")))).span("chat scripted")
    expect([attributes["error.type"], Number(attributes["http.response.status_code"])]).toEqual([code, status])
    expect(attributes["spec_agents.error.detail"]).toBe(isShown ? `HTTP ${status}: ${body}` : undefined)
  })

  it("take a reply that just stops for a failure", async () => {
    const agent = Agent.make("guide", { retry: { times: 0 }, capabilities: [Observability.make()] })
    const { span } = await observe([{ text: "Half", finish: "none" }], Effect.flip(agent.handle("Hi")))
    expect(span("chat scripted").attributes["error.type"]).toBe("broken_reply")
    expect(span("invoke_agent guide").attributes["error.type"]).toBe("model_error")
  })
})

it("keeps a secret out of logs, spans and accounts, wherever it is repeated", async () => {
  const parameters = { city: Schema.String, pin: FieldMarking.secret(Schema.String) }
  const agent = guide({ content: true }, [
    tool("unlock", (args) => Effect.succeed(args), { parameters }),
    tool("crash", ({ pin }) => Effect.die(new Error(`Wrong: ${pin}`)), { parameters })
  ])
  const args = { city: "Bern", pin: "hunter2" }
  const script = [
    calling(["unlock", args], ["crash", args], ["unlok", args], ["unlock", { pim: "hunter2" }]),
    calling(["unlock", '{"pin": "hunter2']),
    "I used HUNTER2."
  ]
  const account = Effect.flatMap(agent.handle("My pin is hunter2"), ({ runId }) => Explain.run(agent, runId))
  const { result, all, span } = await observe(script, account)
  expect(all + result).not.toMatch(/hunter2/i)
  const masked = '{"city":"Bern","pin":"[secret]"}'
  expect(span("execute_tool crash").attributes["gen_ai.tool.call.arguments"]).toBe(masked)
  expect(result).toContain(`Called unlock with ${masked}`)
})

it("keeps a secret out of them on its way to a sub-agent", async () => {
  const unlock = tool("unlock", () => Effect.succeed({}), { parameters: { pin: Schema.Redacted(Schema.String) } })
  const porter = AgentTool.make(Agent.make("porter", { tools: [unlock] }), { description: "Opens doors." })
  const agent = guide({ content: true }, [porter])
  const script = [calling(["porter", { prompt: "Use hunter2" }]), calling(["unlock", { pin: "hunter2" }]), "Ok.", "Ok."]
  const account = Effect.flatMap(agent.handle("My pin is hunter2"), ({ runId }) => Explain.run(agent, runId))
  const { result, all } = await observe(script, account)
  expect(all + result).not.toContain("hunter2")
  expect(result).toContain("Called porter with")
})

describe("Explain", () => {
  it("tells a stored run in order, to its owner alone", async () => {
    const agent = guide()
    const program = Effect.gen(function* () {
      const { runId, approvals } = yield* agent.handle("Book\nIt completed.")
      expect(yield* Explain.run(agent, runId)).toContain("\nIt is paused for an approval.\n")
      yield* agent.decide(approvals[0].id, { approve: true, arguments: { city: "Basel" } })
      yield* agent.resume(runId)
      const asBob = Effect.provide(Explain.run(agent, runId), layerPrincipal("bob"))
      expect((yield* Effect.flip(asBob))._tag).toBe("NotFound")
      return yield* Explain.run(agent, runId)
    })
    expect((await observe(booking, program)).result.split("\n").slice(1)).toEqual([
      'Asked "Book\\nIt completed."',
      "Step 1: scripted:scripted, 10 tokens in, 5 out",
      '  Said "Booking it."',
      '  Called book with {"city":"Bern"}',
      '    Approval was given by "ada" with {"city":"Basel"}',
      "The run was resumed.",
      '  Got a result from book: {"booked":true}',
      "Step 2: scripted:scripted, 0 tokens in, 0 out",
      '  Said "Booked."',
      "It completed.",
      "In all: 10 tokens in, 5 out, no price"
    ])
  })

  it("tells where CostGuard stopped a run", async () => {
    const agent = Agent.make("guide", { maxTokens: 100, capabilities: [CostGuard.make({ tokens: 200 })] })
    const account = Effect.flatMap(Effect.flip(agent.handle("Hi")), ({ run }) => Explain.run(agent, run.runId))
    const { result } = await observe([calling(["weather", { city: "Bern" }])], account)
    expect(result).toContain("Step 2: scripted:scripted failed (budget_exceeded)")
    expect(result).toContain("cost_guard")
  })
})
