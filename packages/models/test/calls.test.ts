import { createAnthropic } from "@ai-sdk/anthropic"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Logger, Schema, Stream } from "effect"
import { Models, ModelSettings } from "effect-spec-agents/models"
import { LanguageModel, Model, Prompt, Tool, Toolkit } from "effect/ai"
import { type Answer, apiKey, type Request, serve, usage, vendors } from "./vendors.ts"

const parameters = {
  type: "object",
  properties: {
    id: { anyOf: [{ type: "integer", minimum: 1 }, { type: "null" }], description: "The order" },
    filter: { $ref: "#/$defs/Filter" }
  },
  required: ["id"],
  additionalProperties: false,
  $defs: { Filter: { type: "object", properties: { not: { $ref: "#/$defs/Filter" } }, additionalProperties: false } }
}

const Lookup = Toolkit.make(Tool.dynamic("lookup", { description: "Finds an order.", parameters }))

/** One model call, made as the agent loop makes it. */
const step = (prompt: Prompt.RawInput) =>
  LanguageModel.streamText({
    prompt,
    toolkit: Lookup,
    disableToolCallResolution: true,
    toolCallValidation: "deferred"
  }).pipe(Stream.runCollect, Effect.provide(Lookup.toLayer({ lookup: () => Effect.die("The loop runs tools") })))

const call = (id: string) => ({ type: "tool-call", id, name: "lookup", params: { id: 1 } }) as const

const result = (id: string, result: unknown, isFailure = false) =>
  ({ role: "tool", content: [{ type: "tool-result", id, name: "lookup", result, isFailure }] }) as const

const question = { role: "user", content: "Where is my order?" } as const

const itemsOf = (request: Request | undefined, type: string) => request?.history.filter((item) => item.type === type)

const StoredPrompt = Schema.fromJsonString(Schema.toCodecJson(Prompt.Prompt))

describe.each(vendors)("%s", (vendor) => {
  const thought: Answer = { reasoning: { text: "They want a greeting.", signature: "c2ln" }, text: "Grüß dich 👋" }
  const cacheWrite = vendor === "anthropic" ? 20 : 0
  const counted = {
    inputTokens: { total: usage.input, cacheRead: usage.cacheRead, cacheWrite, uncached: 70 - cacheWrite },
    outputTokens: { total: usage.output }
  }

  it.effect("streams text and reasoning, and counts each token once", () =>
    Effect.gen(function* () {
      const { layer, requests } = yield* serve(vendor, [thought])
      const parts = yield* step([{ role: "system", content: "Be brief." }, question]).pipe(Effect.provide(layer))
      const joined = (type: string) => parts.map((part) => (part.type === type && "delta" in part ? part.delta : ""))
      expect(joined("text-delta").join("")).toBe(thought.text)
      expect(joined("reasoning-delta").join("")).toBe(thought.reasoning?.text)
      expect(parts.at(-1)).toMatchObject({ type: "finish", reason: "stop", usage: counted })
      expect(requests[0]?.history).toEqual([
        { type: "system", text: "Be brief." },
        { type: "user", text: question.content }
      ])
    })
  )

  it.effect("generates text, running a typed tool on parsed arguments", () =>
    Effect.gen(function* () {
      const calls = [{ id: "a", name: "double", arguments: '{"n":21}' }]
      const { layer } = yield* serve(vendor, [{ ...thought, calls }])
      const toolkit = Toolkit.make(
        Tool.make("double", { parameters: Schema.Struct({ n: Schema.Int }), success: Schema.Int })
      )
      const response = yield* LanguageModel.generateText({ prompt: "Double 21", toolkit }).pipe(
        Effect.provide([layer, toolkit.toLayer({ double: ({ n }) => Effect.succeed(n * 2) })])
      )
      expect(response).toMatchObject({ text: thought.text, finishReason: "tool-calls", usage: counted })
      expect(response.reasoningText).toBe(thought.reasoning?.text)
      expect(response.toolResults).toMatchObject([{ id: "a", result: 42 }])
    })
  )

  it.effect("generates an object whose schema has a date and an optional property", () =>
    Effect.gen(function* () {
      const { layer, requests } = yield* serve(vendor, [{ text: '{"since":"1970-01-01T00:00:00Z"}' }])
      const schema = Schema.Struct({ since: Schema.Date, postcode: Schema.optionalKey(Schema.String) })
      const { value } = yield* LanguageModel.generateObject({ prompt: "Where?", schema }).pipe(Effect.provide(layer))
      expect(value).toEqual({ since: new Date(0) })
      expect(JSON.stringify(requests[0]?.body)).toContain('"postcode"')
      expect(JSON.stringify(requests[0]?.body)).not.toContain('"strict":true')
    })
  )

  it.effect("sends a tool's JSON Schema unchanged", () =>
    Effect.gen(function* () {
      const { layer, requests } = yield* serve(vendor, [thought])
      yield* step([question]).pipe(Effect.provide(layer))
      expect(requests[0]?.toolSchemas).toEqual({ lookup: parameters })
    })
  )

  it.effect("forces the tool that toolChoice names", () =>
    Effect.gen(function* () {
      const { layer, requests } = yield* serve(vendor, [thought])
      yield* LanguageModel.generateText({ prompt: "Go", toolkit: Lookup, toolChoice: { tool: "lookup" } }).pipe(
        Effect.provide([layer, Lookup.toLayer({ lookup: () => Effect.void })])
      )
      expect(JSON.stringify(requests[0]?.body.tool_choice ?? requests[0]?.body.toolConfig)).toContain('"lookup"')
    })
  )

  it.effect("hands over every call as it came, however wrong", () =>
    Effect.gen(function* () {
      const calls = [
        { id: "a", name: "lookup", arguments: '{"id": 1,' },
        { id: "a", name: "lookup", arguments: '{"id":2}' },
        { name: "lookup", arguments: "" },
        { id: "b", name: "no_such_tool", arguments: "[]" },
        { id: "c", name: "lookup", arguments: '{"id":9007199254740993}' }
      ]
      const { layer } = yield* serve(vendor, [{ calls }])
      const parts = yield* step([question]).pipe(Effect.provide(layer))
      const empty = vendor === "anthropic" || vendor === "google" ? "{}" : ""
      // Gemini sends arguments as JSON rather than as text, so they are parsed before the bridge sees them.
      const huge = vendor === "google" ? '{"id":9007199254740992}' : '{"id":9007199254740993}'
      expect(parts.flatMap((part) => (part.type === "tool-call" ? [[part.name, part.params]] : []))).toEqual([
        ["lookup", '{"id": 1,'],
        ["lookup", '{"id":2}'],
        ["lookup", empty],
        ["no_such_tool", "[]"],
        ["lookup", huge]
      ])
      expect(parts.at(-1)).toMatchObject({ reason: "tool-calls" })
    })
  )

  it.effect.each(["length", "content-filter"] as const)("reports the ending %s even after a whole call", (finish) =>
    Effect.gen(function* () {
      const { layer } = yield* serve(vendor, [{ calls: [{ id: "a", name: "lookup", arguments: "{}" }], finish }])
      expect((yield* step([question]).pipe(Effect.provide(layer))).at(-1)).toMatchObject({ reason: finish })
    })
  )

  if (vendor !== "openai-compatible") {
    it.effect.each([{ text: "I should look." }, {}])("returns a signature after storage and a new id: %j", (shown) =>
      Effect.gen(function* () {
        const reasoning = { ...shown, signature: "c2lnbmF0dXJl+/==" }
        const calls = [{ id: "theirs", name: "lookup", arguments: '{"id":1}' }]
        const { layer, requests } = yield* serve(vendor, [{ reasoning, calls }, thought])
        const parts = (yield* step([question]).pipe(Effect.provide(layer))).map((part) =>
          part.type === "tool-call" ? { ...part, id: "ours", params: { id: 1 } } : part
        )
        const stored = Schema.decodeSync(StoredPrompt)(Schema.encodeSync(StoredPrompt)(Prompt.fromResponseParts(parts)))
        yield* step([question, ...stored.content, result("ours", "shipped")]).pipe(Effect.provide(layer))
        expect(requests[1]?.history.slice(1, 3)).toEqual([
          { type: "signature", signature: reasoning.signature },
          { type: "call", id: "ours", name: "lookup", arguments: { id: 1 } }
        ])
      })
    )
  }

  it.effect("takes another provider's turn, with results as JSON text and failures flagged", () =>
    Effect.gen(function* () {
      const { layer, requests } = yield* serve(vendor, [thought])
      yield* step([
        question,
        { role: "assistant", content: [{ type: "text", text: "" }] },
        question,
        { role: "assistant", content: [{ type: "text", text: "\n" }, call("a"), call("b")] },
        result("a", "shipped"),
        result("b", { code: "not_found" }, true)
      ]).pipe(Effect.provide(layer))
      const failure = '{"code":"not_found"}'
      expect(itemsOf(requests[0], "result")).toMatchObject([
        { id: "a", text: '"shipped"' },
        {
          anthropic: { text: failure, isFailure: true },
          google: { text: failure, isFailure: true },
          openai: { text: `{"error":${failure}}` },
          "openai-compatible": { text: failure }
        }[vendor]
      ])
    })
  )

  it.effect("sends a file given as bytes, base64, a data URL or a link", () =>
    Effect.gen(function* () {
      const { layer, origin, requests } = yield* serve(vendor, [thought])
      const link = `${origin}/a.png`
      const files = [new Uint8Array([1, 2, 3]), "AQID", "data:image/png;base64,AQID", link, new URL(link)]
      const content = files.map((data) => Prompt.makePart("file", { mediaType: "image/png", data }))
      yield* step([Prompt.makeMessage("user", { content })]).pipe(Effect.provide(layer))
      const data = vendor.startsWith("openai") ? "data:image/png;base64,AQID" : "AQID"
      expect(itemsOf(requests[0], "file")).toMatchObject([data, data, data, link, link].map((data) => ({ data })))
    })
  )

  it.effect("sends a PDF", () =>
    Effect.gen(function* () {
      const { layer, requests } = yield* serve(vendor, [thought])
      const file = Prompt.makePart("file", { mediaType: "application/pdf", fileName: "a.pdf", data: "AQID" })
      yield* step([Prompt.makeMessage("user", { content: [file] })]).pipe(Effect.provide(layer))
      expect(itemsOf(requests[0], "file")).toMatchObject([{ data: expect.stringMatching(/AQID$/) }])
    })
  )

  it.effect("reads the settings at each call, and sends only those that are set", () =>
    Effect.gen(function* () {
      const { env, layer, requests } = yield* serve(vendor, () => thought)
      yield* Effect.forEach([{}, { maxTokens: 777, temperature: 0 }, { reasoning: "high" as const }], (settings) =>
        Effect.provideService(step([question]), ModelSettings, settings)
      ).pipe(Effect.provide(layer))
      const [plain, capped, thinking] = requests.map(({ body }) => JSON.stringify(body))
      expect(plain).not.toMatch(/temperature|cache_control|"high"|budget_tokens/)
      expect(capped).toMatch(/"max\w+":777/)
      expect(capped?.includes('"temperature":0')).toBe(env.MODEL !== "openai:gpt-5")
      expect(thinking).toMatch(/"high"|budget_tokens/)
    })
  )
})

it.effect("enableCache marks Anthropic's tools, instructions and last two inputs", () =>
  Effect.gen(function* () {
    const { layer, requests } = yield* serve("anthropic", [{ text: "Shipped." }])
    const round = (id: string) => [{ role: "assistant", content: [call(id)] } as const, result(id, "shipped")]
    yield* step([{ role: "system", content: "Be brief." }, question, ...round("a"), ...round("b")]).pipe(
      Effect.provideService(ModelSettings, { enableCache: true }),
      Effect.provide(layer)
    )
    const { messages, system, tools } = requests[0]!.body
    const marked = [tools, system, ...messages].map((block) => JSON.stringify(block).includes("ephemeral"))
    expect(marked).toEqual([true, true, false, false, true, false, true])
  })
)

it.effect("OpenAI is told to store nothing and to return its reasoning encrypted", () =>
  Effect.gen(function* () {
    const { layer, requests } = yield* serve("openai", [{ text: "Hello" }])
    yield* step([question]).pipe(Effect.provide(layer))
    expect(requests[0]?.body).toMatchObject({ store: false, include: ["reasoning.encrypted_content"] })
  })
)

it.effect("a tool without parameters is offered as an object with no properties", () =>
  Effect.gen(function* () {
    const { layer, requests } = yield* serve("openai", [{ text: "Hello" }])
    const toolkit = Toolkit.make(Tool.make("ping"))
    yield* LanguageModel.generateText({ prompt: "Hi", toolkit }).pipe(
      Effect.provide([layer, toolkit.toLayer({ ping: () => Effect.void })])
    )
    expect(requests[0]?.toolSchemas).toEqual({ ping: { type: "object", properties: {}, additionalProperties: false } })
  })
)

it.effect("a compatible server is asked for usage, and gets nothing meant for other providers", () =>
  Effect.gen(function* () {
    const { layer, requests } = yield* serve("openai-compatible", [{ text: "Hello" }])
    yield* step([question]).pipe(Effect.provideService(ModelSettings, { enableCache: true }), Effect.provide(layer))
    expect(requests[0]?.body.stream_options).toEqual({ include_usage: true })
    expect(JSON.stringify(requests[0]?.body)).not.toMatch(/ephemeral|store|strict/)
  })
)

it.effect("an SDK's warning goes to Effect's log", () =>
  Effect.gen(function* () {
    const { layer } = yield* serve("openai", [{ text: "Hello" }])
    const logged: Array<unknown> = []
    yield* step([question]).pipe(
      Effect.provideService(ModelSettings, { temperature: 1 }),
      Effect.provide([layer, Logger.layer([Logger.make(({ logLevel, message }) => logged.push([logLevel, message]))])])
    )
    expect(logged).toMatchObject([["Warn", [expect.any(String), { feature: "temperature" }]]])
  })
)

it.effect("fromAiSdk serves any AI SDK model under its own names", () =>
  Effect.gen(function* () {
    const { origin } = yield* serve("anthropic", [{ text: "Hello" }])
    const model = createAnthropic({ name: "gateway.messages", baseURL: `${origin}/v1`, apiKey })("claude-haiku-4-5")
    const seen = yield* Effect.all([
      Model.ProviderName,
      Model.ModelName,
      LanguageModel.generateText({ prompt: "Hi" })
    ]).pipe(Effect.provide(Models.fromAiSdk(model)))
    expect(seen).toMatchObject(["gateway", "claude-haiku-4-5", { text: "Hello" }])
  })
)
