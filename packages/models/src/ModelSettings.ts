import * as Context from "effect/Context"
import type * as Schema from "effect/Schema"

/** How hard a model thinks before it answers. Each provider maps this to the nearest level that its model has. */
export type ReasoningEffort = "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max"

/** Settings that mean the same for every provider. What is unset is left to the provider. */
export interface ModelSettings {
  /** Sent only when set: reasoning models refuse it. */
  readonly temperature?: number | undefined
  /** The most tokens that one reply may hold, with its thinking. A thinking budget comes on top. */
  readonly maxTokens?: number | undefined
  /** An effort, or a budget. A provider that takes no budget gets the nearest effort. */
  readonly reasoning?: ReasoningEffort | { readonly budgetTokens: number } | undefined
  /** Marks the tools, the instructions and the history for Claude's cache. The other models cache unasked. */
  readonly enableCache?: boolean | undefined
  /** The AI SDK's `providerOptions`, such as `{ openai: { serviceTier: "flex" } }`. Each provider reads only its own. */
  readonly providerOptions?: Readonly<Record<string, Schema.JsonObject>> | undefined
}

/** The settings in force, read at each model call: `Effect.provideService(ModelSettings, { maxTokens: 1024 })`. */
export const ModelSettings: Context.Reference<ModelSettings> = Context.Reference<ModelSettings>(
  "effect-spec-agents/ModelSettings",
  { defaultValue: () => ({}) }
)
