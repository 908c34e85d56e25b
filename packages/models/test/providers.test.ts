import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Logger } from "effect"
import { LanguageModel } from "effect/ai"
import { Agent, AgentStore, UsageTracker } from "effect-spec-agents/agent"
import { Models, ModelSettings } from "effect-spec-agents/models"
import { layerPrincipal } from "effect-spec-agents/testing"
import { Tool } from "effect-spec-agents/tools"
import { build } from "esbuild"
import { readFileSync } from "node:fs"
import { json } from "node:stream/consumers"
import { tariffOf } from "#models"
import { apiKey, layerEnv, listen, serve, usage } from "./vendors.ts"

const tide = Tool.make("tide", { description: "High tide.", readOnly: true, handler: () => Effect.succeed("12:00") })
const round = [{ calls: [{ id: "call_from_afar", name: "tide", arguments: "{}" }] }, { text: "At noon." }]
const asAda = Layer.mergeAll(AgentStore.layerMemory, layerPrincipal("ada"), Logger.layer([]))

it.live.each([
  ["openrouter:anthropic/claude-sonnet-5.5", "openai-compatible", "OPENROUTER", "/api/v1/chat/completions"],
  ["groq:openai/gpt-oss-120b", "openai-compatible", "GROQ", "/openai/v1/chat/completions"],
  ["cerebras:gpt-oss-120b", "openai-compatible", "CEREBRAS", "/v1/chat/completions"],
  ["deepseek:deepseek-v4-pro", "openai-compatible", "DEEPSEEK", "/chat/completions"],
  ["mistral:mistral-medium-latest", "openai-compatible", "MISTRAL", "/v1/chat/completions"],
  ["xai:grok-4.7", "openai", "XAI", "/v1/responses"],
  ["azure:gpt-6.1-sol", "openai", "AZURE", "/openai/v1/responses"],
  ["vertex:gemini-3.8-flash", "google", "GOOGLE_VERTEX", "/v1/models/gemini-3.8-flash:streamGenerateContent?alt=sse"]
] as const)("%s makes a tool round under its own name, key and prices", ([id, wire, prefix, path]) =>
  Effect.gen(function* () {
    const { origin, requests } = yield* serve(wire, round)
    const env = layerEnv({
      [`${prefix}_API_KEY`]: apiKey,
      [`${prefix}_BASE_URL`]: wire === "google" ? `${origin}/v1` : origin
    })
    const run = yield* Agent.make("pilot", { tools: [tide] })
      .handle("High tide?")
      .pipe(Effect.provide(Layer.provide(Models.layer(id), env)))
    expect(run).toMatchObject({ text: "At noon.", usage: { outputTokens: 2 * usage.output } })
    expect(requests.map((request) => request.path)).toEqual([path, path])
    expect(JSON.stringify(requests[0]!.headers)).toContain(apiKey)
    if (prefix === "MISTRAL")
      expect(requests[1]!.history.at(-1)).toMatchObject({ id: expect.stringMatching(/^[a-z0-9]{9}$/i) })
    if (wire === "openai") expect(requests[0]!.body.store).toBe(false)
    const [call] = (yield* UsageTracker.ofRun(run.runId)).calls
    expect([`${call!.provider}:${call!.model}`, call!.usd! > 0]).toEqual([id, true])
  }).pipe(Effect.provide(asAda))
)

it.live.each([
  [{ AWS_BEARER_TOKEN_BEDROCK: apiKey }, `Bearer ${apiKey}`],
  [{ AWS_REGION: "eu-west-1", AWS_ACCESS_KEY_ID: "FAKE", AWS_SECRET_ACCESS_KEY: apiKey }, "Credential=FAKE/"]
] as const)("bedrock signs in with a key or with access keys, marks its cache and has prices: %j", ([env, proof]) =>
  Effect.gen(function* () {
    const asked: Array<unknown> = []
    const origin = yield* listen(async (request, response) => {
      asked.push({ authorization: request.headers.authorization, body: await json(request) })
      const output = { message: { role: "assistant", content: [{ text: "Hello" }] } }
      const usage = { inputTokens: 1, outputTokens: 1, totalTokens: 2 }
      response.end(JSON.stringify({ output, stopReason: "end_turn", usage }))
    })
    const name = "global.anthropic.claude-sonnet-5-5"
    const { text } = yield* LanguageModel.generateText({ prompt: "Hi" }).pipe(
      Effect.provideService(ModelSettings, { enableCache: true, maxTokens: 100, reasoning: { budgetTokens: 2000 } }),
      Effect.provide(Layer.provide(Models.layer(`bedrock:${name}`, { baseUrl: origin }), layerEnv(env)))
    )
    expect(text).toBe("Hello")
    expect(asked).toMatchObject([
      {
        authorization: expect.stringContaining(proof),
        body: {
          messages: [{ content: [{ text: "Hi" }, { cachePoint: { type: "default" } }] }],
          inferenceConfig: { maxTokens: 2100 },
          additionalModelRequestFields: { thinking: { type: "adaptive" } }
        }
      }
    ])
    expect(yield* tariffOf({ provider: "bedrock", name })).toBeDefined()
  })
)

it.live("an app's own providers serve its model and its agents' models, from every Layer that gives some", () =>
  Effect.gen(function* () {
    const { origin, requests } = yield* serve("openai-compatible", () => ({ text: "Hello" }))
    const at = (path: string) => createOpenAICompatible({ name: "any", baseURL: origin + path })
    const providers = Layer.merge(
      Models.layerProviders({ Acme: at("/acme") }),
      Models.layerProviders({ groq: at("/own") })
    )
    yield* Effect.forEach([{}, { model: "groq:small" }], (settings) => Agent.make("a", settings).handle("Hi")).pipe(
      Effect.provide(Layer.provideMerge(Models.layer("acme:big"), providers))
    )
    expect(requests.map(({ path, body }) => [path, body.model])).toEqual([
      ["/acme/chat/completions", "big"],
      ["/own/chat/completions", "small"]
    ])
    expect(() => Models.layerProviders({ "a:b": at("") })).toThrow("rename it")
  }).pipe(Effect.provide(asAda))
)

it.live.each(["openai", "azure"])("an agent's providerOptions reach %s, beside the defaults", (provider) =>
  Effect.gen(function* () {
    const { origin, requests } = yield* serve("openai", [{ text: "Hello" }])
    const providerOptions = { [provider]: { safetyIdentifier: "u1" }, anthropic: { speed: "fast" } }
    yield* Agent.make("a", {})
      .with({ providerOptions })
      .handle("Hi")
      .pipe(Effect.provide(Models.layer(`${provider}:gpt-6.1-sol`, { apiKey, baseUrl: origin })))
    expect(requests[0]!.body).toMatchObject({ safety_identifier: "u1", store: false })
    expect(JSON.stringify(requests[0]!.body)).not.toContain("fast")
  }).pipe(Effect.provide(asAda))
)

it("the agent bundles without the providers that are not installed, and with those that are", async () => {
  const { peerDependenciesMeta } = JSON.parse(readFileSync("package.json", "utf8"))
  const absent = Object.keys(peerDependenciesMeta).filter((name) => name !== "@ai-sdk/groq")
  const { metafile } = await build({
    entryPoints: ["packages/agent/src/index.ts"],
    conditions: ["spec-agents-source"],
    alias: Object.fromEntries(absent.map((name) => [name, "not-installed"])),
    external: ["effect", "@pydantic/genai-prices"],
    bundle: true,
    platform: "node",
    format: "esm",
    write: false,
    metafile: true
  })
  const bundled = Object.keys(metafile.inputs).join()
  expect([bundled.includes("@ai-sdk/groq/"), bundled.includes("@ai-sdk/anthropic/")]).toEqual([true, false])
})
