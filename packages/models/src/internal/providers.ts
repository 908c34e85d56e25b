import type { LanguageModelV4 } from "@ai-sdk/provider"

export interface Provider {
  readonly keyVariable: string
  readonly keyIsOptional?: true
  readonly urlVariable: string
  readonly defaultUrl?: string
  /** The path that the SDK puts after the base URL. */
  readonly endpoint: string
  /** Completes a base URL's path, since the vendors' own clients and the AI SDK disagree on who adds the version. */
  readonly versioned: (path: string) => string
  readonly load: () => Promise<(settings: { baseURL: string; apiKey?: string }) => (id: string) => LanguageModelV4>
}

const endingIn = (version: string) => (path: string) => (/\/v\d+((alpha|beta)\d*)?$/.test(path) ? path : path + version)

const v1UnlessGiven = (path: string) => path || "/v1"

/** The built-in providers. Each one's package is `@ai-sdk/` and its name. */
export const providers: ReadonlyMap<string, Provider> = new Map(
  Object.entries<Provider>({
    anthropic: {
      keyVariable: "ANTHROPIC_API_KEY",
      urlVariable: "ANTHROPIC_BASE_URL",
      defaultUrl: "https://api.anthropic.com",
      endpoint: "/messages",
      versioned: endingIn("/v1"),
      load: async () => (await import("@ai-sdk/anthropic")).createAnthropic
    },
    openai: {
      keyVariable: "OPENAI_API_KEY",
      urlVariable: "OPENAI_BASE_URL",
      defaultUrl: "https://api.openai.com",
      endpoint: "/responses",
      versioned: v1UnlessGiven,
      load: async () => (await import("@ai-sdk/openai")).createOpenAI
    },
    google: {
      keyVariable: "GOOGLE_GENERATIVE_AI_API_KEY",
      urlVariable: "GOOGLE_BASE_URL",
      defaultUrl: "https://generativelanguage.googleapis.com",
      endpoint: "/models",
      versioned: endingIn("/v1beta"),
      load: async () => (await import("@ai-sdk/google")).createGoogle
    },
    "openai-compatible": {
      keyVariable: "OPENAI_COMPATIBLE_API_KEY",
      keyIsOptional: true,
      urlVariable: "OPENAI_COMPATIBLE_BASE_URL",
      endpoint: "/chat/completions",
      versioned: v1UnlessGiven,
      load: async () => {
        const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible")
        return (settings) =>
          createOpenAICompatible({
            ...settings,
            name: "openai-compatible",
            includeUsage: true,
            supportsStructuredOutputs: true
          })
      }
    }
  })
)
