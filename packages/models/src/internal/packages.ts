import type * as AmazonBedrock from "@ai-sdk/amazon-bedrock"
import type * as Anthropic from "@ai-sdk/anthropic"
import type * as Azure from "@ai-sdk/azure"
import type * as Cerebras from "@ai-sdk/cerebras"
import type * as Deepseek from "@ai-sdk/deepseek"
import type * as Google from "@ai-sdk/google"
import type * as GoogleVertex from "@ai-sdk/google-vertex"
import type * as GoogleVertexAnthropic from "@ai-sdk/google-vertex/anthropic"
import type * as Groq from "@ai-sdk/groq"
import type * as Mistral from "@ai-sdk/mistral"
import type * as Openai from "@ai-sdk/openai"
import type * as OpenaiCompatible from "@ai-sdk/openai-compatible"
import type * as Xai from "@ai-sdk/xai"
import type * as OpenRouter from "@openrouter/ai-sdk-provider"
import * as Effect from "effect/Effect"
import { type Reading, refuse } from "./configuration.ts"

interface Packages {
  readonly "@ai-sdk/amazon-bedrock": typeof AmazonBedrock
  readonly "@ai-sdk/anthropic": typeof Anthropic
  readonly "@ai-sdk/azure": typeof Azure
  readonly "@ai-sdk/cerebras": typeof Cerebras
  readonly "@ai-sdk/deepseek": typeof Deepseek
  readonly "@ai-sdk/google": typeof Google
  readonly "@ai-sdk/google-vertex": typeof GoogleVertex
  readonly "@ai-sdk/google-vertex/anthropic": typeof GoogleVertexAnthropic
  readonly "@ai-sdk/groq": typeof Groq
  readonly "@ai-sdk/mistral": typeof Mistral
  readonly "@ai-sdk/openai": typeof Openai
  readonly "@ai-sdk/openai-compatible": typeof OpenaiCompatible
  readonly "@ai-sdk/xai": typeof Xai
  readonly "@openrouter/ai-sdk-provider": typeof OpenRouter
}

// A bundler follows only an import that is spelled out, and lets a missing package pass only where a `try` is right around it.
const importOrError = async (name: keyof Packages): Promise<object> => {
  try {
    switch (name) {
      case "@ai-sdk/amazon-bedrock":
        return await import("@ai-sdk/amazon-bedrock")
      case "@ai-sdk/anthropic":
        return await import("@ai-sdk/anthropic")
      case "@ai-sdk/azure":
        return await import("@ai-sdk/azure")
      case "@ai-sdk/cerebras":
        return await import("@ai-sdk/cerebras")
      case "@ai-sdk/deepseek":
        return await import("@ai-sdk/deepseek")
      case "@ai-sdk/google":
        return await import("@ai-sdk/google")
      case "@ai-sdk/google-vertex":
        return await import("@ai-sdk/google-vertex")
      case "@ai-sdk/google-vertex/anthropic":
        return await import("@ai-sdk/google-vertex/anthropic")
      case "@ai-sdk/groq":
        return await import("@ai-sdk/groq")
      case "@ai-sdk/mistral":
        return await import("@ai-sdk/mistral")
      case "@ai-sdk/openai":
        return await import("@ai-sdk/openai")
      case "@ai-sdk/openai-compatible":
        return await import("@ai-sdk/openai-compatible")
      case "@ai-sdk/xai":
        return await import("@ai-sdk/xai")
      case "@openrouter/ai-sdk-provider":
        return await import("@openrouter/ai-sdk-provider")
    }
  } catch (cause) {
    return new Error(String(cause))
  }
}

/** Loads a provider's package, which is an optional peer. */
export const load = <Name extends keyof Packages>(name: Name): Reading<Packages[Name]> =>
  Effect.flatMap(
    Effect.promise(() => importOrError(name)),
    (loaded) => {
      // webpack stands an empty module in for one that it did not find.
      const isLoaded = Object.keys(loaded).some((key) => key.startsWith("create"))
      if (isLoaded) return Effect.succeed(loaded as Packages[Name])
      const cure = `run \`npm install ${name.split("/", 2).join("/")}\`.`
      return refuse(
        `The model's provider package did not load; ${cure}${loaded instanceof Error ? ` (${loaded.message})` : ""}`
      )
    }
  )
