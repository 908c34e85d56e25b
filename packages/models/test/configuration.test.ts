import type * as VertexAnthropic from "@ai-sdk/google-vertex/anthropic"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Redacted } from "effect"
import { Models } from "effect-spec-agents/models"
import { LanguageModel, Model } from "effect/ai"
import { vi } from "vitest"
import { apiKey, layerEnv, listen, serve, vendors } from "./vendors.ts"
import { anthropic } from "./wire/anthropic.ts"

const greet = LanguageModel.generateText({ prompt: "Hi" })

const refusalOf = (env: Record<string, string>) =>
  Layer.build(Models.layerConfig).pipe(
    Effect.flip,
    Effect.tap((error) => Effect.sync(() => expect(error._tag).toBe("ModelConfigError"))),
    Effect.map((error) => error.message),
    Effect.provide(layerEnv(env))
  )

it.effect.each(vendors)("%s takes variables pasted with white space around them", (vendor) =>
  Effect.gen(function* () {
    const { env, requests } = yield* serve(vendor, [{ text: "Hello" }])
    const pasted = Object.fromEntries(Object.entries(env).map(([name, value]) => [name, ` ${value}\r\n`]))
    const [provider, model] = yield* Effect.all([Model.ProviderName, Model.ModelName, greet]).pipe(
      Effect.provide(Models.layerConfig),
      Effect.provide(layerEnv(pasted))
    )
    expect(`${provider}:${model}`).toBe(env.MODEL)
    const { headers } = requests[0]!
    expect(headers["x-api-key"] ?? headers["x-goog-api-key"] ?? headers.authorization).toBe(
      { anthropic: apiKey, google: apiKey, openai: `Bearer ${apiKey}`, "openai-compatible": undefined }[vendor]
    )
  })
)

it.effect("options override variables, and a model's name may hold colons and slashes", () =>
  Effect.gen(function* () {
    const { origin, requests } = yield* serve("openai-compatible", [{ text: "Hello" }])
    const context = yield* Models.make("openai-compatible:hf.co/org/model:Q4", {
      apiKey: Redacted.make("given"),
      baseUrl: `${origin}/given`
    }).pipe(Effect.provide(layerEnv({ OPENAI_COMPATIBLE_API_KEY: "set", OPENAI_COMPATIBLE_BASE_URL: `${origin}/set` })))
    yield* Effect.provide(greet, context)
    expect(Context.get(context, Model.ModelName)).toBe("hf.co/org/model:Q4")
    expect(requests).toMatchObject([
      {
        path: "/given/chat/completions",
        headers: { authorization: "Bearer given" },
        body: { model: "hf.co/org/model:Q4" }
      }
    ])
  })
)

it.effect.each([
  ["anthropic", "", "/v1/messages"],
  ["anthropic", "/v1/", "/v1/messages"],
  ["anthropic", "/api/anthropic", "/api/anthropic/v1/messages"],
  ["anthropic", "/v1/messages", "/v1/messages"],
  ["google", "/", "/v1beta/models/m:generateContent"],
  ["google", "/v1beta", "/v1beta/models/m:generateContent"],
  ["google", "/v1", "/v1/models/m:generateContent"],
  ["openai", "", "/v1/responses"],
  ["openai", "/gateway/openai", "/gateway/openai/responses"],
  ["openai-compatible", "", "/v1/chat/completions"],
  ["openai-compatible", "/api/v4/", "/api/v4/chat/completions"],
  ["openai-compatible", "/chat/completions", "/chat/completions"]
] as const)("a base URL's path leads to the endpoint: %j", ([vendor, path, endpoint]) =>
  Effect.gen(function* () {
    const { origin, requests } = yield* serve(vendor, [{ text: "Hello" }])
    yield* Effect.provide(greet, Models.layer(`${vendor}:m`, { apiKey, baseUrl: origin + path }))
    expect(requests[0]?.path).toBe(endpoint)
  })
)

it.effect.each<[Record<string, string>, RegExp]>([
  [{}, /MODEL is not set; set it to "provider:model"/],
  [{ MODEL: " \n" }, /MODEL is not set/],
  [{ MODEL: "gpt-5" }, /"gpt-5" is malformed; write it as "provider:model"/],
  [{ MODEL: "openai:" }, /is malformed/],
  [{ MODEL: "llama3:8b" }, /unknown provider "llama3".*anthropic, openai, google, openai-compatible/],
  [{ MODEL: "constructor:m" }, /unknown provider/],
  [{ MODEL: "anthropic:m" }, /ANTHROPIC_API_KEY is not set/],
  [{ MODEL: "openai:m", OPENAI_API_KEY: "" }, /OPENAI_API_KEY is not set/],
  [{ MODEL: "google:m", GOOGLE_GENERATIVE_AI_API_KEY: " " }, /GOOGLE_GENERATIVE_AI_API_KEY is not set/],
  [{ MODEL: "openai:m", OPENAI_API_KEY: "sk-secret\nrest" }, /line break.*OPENAI_API_KEY/],
  [{ MODEL: "groq:m" }, /GROQ_API_KEY is not set/],
  [{ MODEL: "azure:m", AZURE_API_KEY: "sk-secret" }, /AZURE_RESOURCE_NAME is not set.*AZURE_BASE_URL/],
  [{ MODEL: "bedrock:m" }, /AWS_REGION is not set/],
  [{ MODEL: "bedrock:m", AWS_REGION: "eu-west-1" }, /AWS_ACCESS_KEY_ID is not set.*AWS_BEARER_TOKEN_BEDROCK/],
  [{ MODEL: "vertex:m" }, /GOOGLE_VERTEX_PROJECT is not set/],
  [{ MODEL: "openai-compatible:m" }, /no base URL; set OPENAI_COMPATIBLE_BASE_URL/],
  [{ MODEL: "openai-compatible:m", OPENAI_COMPATIBLE_BASE_URL: "localhost:11434" }, /not an http.*_BASE_URL/],
  [{ MODEL: "openai-compatible:m", OPENAI_COMPATIBLE_BASE_URL: "sk-secret" }, /not an http.*_BASE_URL/],
  [{ MODEL: "openai-compatible:m", OPENAI_COMPATIBLE_BASE_URL: "http://me:sk-secret@localhost" }, /a password/]
])("a wrong setup is refused with its cure, and without its secrets: %j", ([env, cure]) =>
  Effect.gen(function* () {
    const message = yield* refusalOf(env)
    expect(message).toMatch(cure)
    expect(message).not.toContain("sk-secret")
  })
)

it.effect("Claude on Vertex is asked in Anthropic's format", () =>
  Effect.gen(function* () {
    const name = "@ai-sdk/google-vertex/anthropic"
    // The real package, with a made-up token in place of signing in with Google.
    const signedIn = async (original: () => Promise<typeof VertexAnthropic>) => {
      const { createGoogleVertexAnthropic: create } = await original()
      return {
        createGoogleVertexAnthropic: (given: object) => create({ ...given, generateAuthToken: async () => apiKey })
      }
    }
    yield* Effect.acquireRelease(
      Effect.sync(() => vi.doMock(name, signedIn)),
      () => Effect.sync(() => vi.doUnmock(name))
    )
    const paths: Array<unknown> = []
    const baseUrl = yield* listen(({ url }, response) => {
      paths.push(url)
      response.end(JSON.stringify(anthropic.whole({ text: "Hello" })))
    })
    const model = Layer.provide(
      Models.layer("vertex:claude-sonnet-5-5", { baseUrl }),
      layerEnv({ GOOGLE_VERTEX_PROJECT: "p" })
    )
    expect([(yield* Effect.provide(greet, model)).text, paths]).toEqual(["Hello", ["/claude-sonnet-5-5:rawPredict"]])
  })
)

it.effect.each([() => Promise.reject(new Error("Cannot find package")), async () => ({})])(
  "a missing provider package is refused with the command that installs it: %#",
  (standIn) =>
    Effect.gen(function* () {
      yield* Effect.acquireRelease(
        Effect.sync(() => vi.doMock("@ai-sdk/google", standIn)),
        () => Effect.sync(() => vi.doUnmock("@ai-sdk/google"))
      )
      const { env } = yield* serve("google", [])
      expect(yield* refusalOf(env)).toContain("npm install @ai-sdk/google")
    })
)
