import type { LanguageModelV4 } from "@ai-sdk/provider"
import * as Effect from "effect/Effect"
import { type Address, readVariable, type Reading, refuse, requireVariable } from "./configuration.ts"
import { load } from "./packages.ts"
import { sendingPlainReasoning, withChatReasoning, withResponsesReasoning } from "./reasoningFields.ts"
import { claudeVersion } from "./thinking.ts"

/** What every provider's package is set up with. */
interface Connection {
  readonly apiKey?: string
  readonly baseURL?: string
  readonly fetch: typeof fetch
}

export interface Provider extends Address {
  readonly keyVariable: string
  readonly keyIsOptional?: true
  readonly open: (connection: Connection, modelId: string) => Reading<LanguageModelV4>
}

const endingIn = (version: string) => (path: string) => (/\/v\d+((alpha|beta)\d*)?$/.test(path) ? path : path + version)

const unlessGiven = (usual: string) => (path: string) => path || usual

/** A provider whose variables are `NAME_API_KEY` and `NAME_BASE_URL`. */
const plain = (prefix: string, usualUrl: string, endpoint = "/chat/completions"): Omit<Provider, "open"> => ({
  keyVariable: `${prefix}_API_KEY`,
  urlVariable: `${prefix}_BASE_URL`,
  defaultUrl: usualUrl,
  endpoint,
  versioned: unlessGiven(new URL(usualUrl).pathname.replace(/\/$/, ""))
})

const openAzure: Provider["open"] = Effect.fnUntraced(function* (connection, deployment) {
  const { createAzure } = yield* load("@ai-sdk/azure")
  if (connection.baseURL) return createAzure(connection)(deployment)
  const resourceName = yield* requireVariable("AZURE_RESOURCE_NAME", "your resource's name, or set AZURE_BASE_URL")
  return createAzure({ ...connection, resourceName })(deployment)
})

const openBedrock: Provider["open"] = Effect.fnUntraced(function* (connection, modelId) {
  const { createAmazonBedrock } = yield* load("@ai-sdk/amazon-bedrock")
  if (connection.apiKey && connection.baseURL) return createAmazonBedrock(connection)(modelId)
  const region = yield* requireVariable("AWS_REGION", "a region such as us-east-1")
  if (connection.apiKey) return createAmazonBedrock({ ...connection, region })(modelId)
  const accessKeyId = yield* requireVariable(
    "AWS_ACCESS_KEY_ID",
    "your access key's id, or set AWS_BEARER_TOKEN_BEDROCK"
  )
  const secretAccessKey = yield* requireVariable("AWS_SECRET_ACCESS_KEY", "your access key's secret")
  const sessionToken = yield* readVariable("AWS_SESSION_TOKEN")
  const credentials = { region, accessKeyId, secretAccessKey, ...(sessionToken && { sessionToken }) }
  return createAmazonBedrock({ ...connection, ...credentials })(modelId)
})

const vertexProject = Effect.all({
  project: requireVariable("GOOGLE_VERTEX_PROJECT", "your project's id"),
  location: Effect.map(readVariable("GOOGLE_VERTEX_LOCATION"), (location = "global") => location)
})

/** Without a key, the package signs in with Google's application default credentials. */
const openVertex: Provider["open"] = Effect.fnUntraced(function* (connection, modelId) {
  if (claudeVersion(modelId) === undefined) {
    const { createGoogleVertex } = yield* load("@ai-sdk/google-vertex")
    return createGoogleVertex({ ...connection, ...(!connection.apiKey && (yield* vertexProject)) })(modelId)
  }
  const { createGoogleVertexAnthropic } = yield* load("@ai-sdk/google-vertex/anthropic")
  return createGoogleVertexAnthropic({ ...connection, ...(yield* vertexProject) })(modelId)
})

const openCompatible: Provider["open"] = Effect.fnUntraced(function* ({ baseURL, ...connection }, modelId) {
  if (baseURL === undefined) {
    const cure = "set OPENAI_COMPATIBLE_BASE_URL to an address such as http://localhost:11434/v1."
    return yield* refuse(`The model's server has no base URL; ${cure}`)
  }
  const { createOpenAICompatible } = yield* load("@ai-sdk/openai-compatible")
  const features = { includeUsage: true, supportsStructuredOutputs: true }
  return withChatReasoning(
    createOpenAICompatible({ ...connection, ...features, baseURL, name: "openai-compatible" })(modelId)
  )
})

/** The built-in providers. */
export const providers: ReadonlyMap<string, Provider> = new Map(
  Object.entries<Provider>({
    anthropic: {
      ...plain("ANTHROPIC", "https://api.anthropic.com", "/messages"),
      versioned: endingIn("/v1"),
      open: (connection, id) => Effect.map(load("@ai-sdk/anthropic"), (sdk) => sdk.createAnthropic(connection)(id))
    },
    openai: {
      ...plain("OPENAI", "https://api.openai.com/v1", "/responses"),
      open: (connection, id) =>
        Effect.map(load("@ai-sdk/openai"), (sdk) =>
          withResponsesReasoning(
            sdk.createOpenAI({ ...connection, fetch: sendingPlainReasoning(connection.fetch) })(id)
          )
        )
    },
    google: {
      ...plain("GOOGLE", "https://generativelanguage.googleapis.com", "/models"),
      keyVariable: "GOOGLE_GENERATIVE_AI_API_KEY",
      versioned: endingIn("/v1beta"),
      open: (connection, id) => Effect.map(load("@ai-sdk/google"), (sdk) => sdk.createGoogle(connection)(id))
    },
    "openai-compatible": {
      keyVariable: "OPENAI_COMPATIBLE_API_KEY",
      keyIsOptional: true,
      urlVariable: "OPENAI_COMPATIBLE_BASE_URL",
      endpoint: "/chat/completions",
      versioned: unlessGiven("/v1"),
      open: openCompatible
    },
    openrouter: {
      ...plain("OPENROUTER", "https://openrouter.ai/api/v1"),
      open: (connection, id) =>
        Effect.map(load("@openrouter/ai-sdk-provider"), (sdk) =>
          sdk
            .createOpenRouter({ ...connection, compatibility: "strict" })
            .chat(id, { structuredOutputs: { strict: false } })
        )
    },
    groq: {
      ...plain("GROQ", "https://api.groq.com/openai/v1"),
      open: (connection, id) => Effect.map(load("@ai-sdk/groq"), (sdk) => sdk.createGroq(connection)(id))
    },
    cerebras: {
      ...plain("CEREBRAS", "https://api.cerebras.ai/v1"),
      open: (connection, id) => Effect.map(load("@ai-sdk/cerebras"), (sdk) => sdk.createCerebras(connection)(id))
    },
    deepseek: {
      ...plain("DEEPSEEK", "https://api.deepseek.com"),
      open: (connection, id) => Effect.map(load("@ai-sdk/deepseek"), (sdk) => sdk.createDeepSeek(connection)(id))
    },
    mistral: {
      ...plain("MISTRAL", "https://api.mistral.ai/v1"),
      open: (connection, id) => Effect.map(load("@ai-sdk/mistral"), (sdk) => sdk.createMistral(connection)(id))
    },
    xai: {
      ...plain("XAI", "https://api.x.ai/v1", "/responses"),
      open: (connection, id) => Effect.map(load("@ai-sdk/xai"), (sdk) => sdk.createXai(connection)(id))
    },
    azure: {
      keyVariable: "AZURE_API_KEY",
      urlVariable: "AZURE_BASE_URL",
      endpoint: "/responses",
      versioned: unlessGiven("/openai/v1"),
      open: openAzure
    },
    bedrock: {
      keyVariable: "AWS_BEARER_TOKEN_BEDROCK",
      keyIsOptional: true,
      urlVariable: "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
      endpoint: "/model",
      versioned: unlessGiven(""),
      open: openBedrock
    },
    vertex: {
      keyVariable: "GOOGLE_VERTEX_API_KEY",
      keyIsOptional: true,
      urlVariable: "GOOGLE_VERTEX_BASE_URL",
      endpoint: "/models",
      versioned: unlessGiven(""),
      open: openVertex
    }
  })
)
