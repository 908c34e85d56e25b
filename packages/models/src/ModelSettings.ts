import * as Context from "effect/Context"

/** How hard a model thinks before it answers. Each provider maps this to the nearest level that its model has. */
export type ReasoningEffort = "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max"

/** Settings that mean the same for every provider. What is unset is left to the provider. */
export interface ModelSettings {
  /** Sent only when set: reasoning models refuse it. */
  readonly temperature?: number | undefined
  /** The most tokens that one reply may hold. */
  readonly maxTokens?: number | undefined
  /** An effort, or a budget. A provider that takes no budget gets the nearest effort. */
  readonly reasoning?: ReasoningEffort | { readonly budgetTokens: number } | undefined
  /** Marks the tools, the instructions and the history for Anthropic's cache. The other providers cache unasked. */
  readonly enableCache?: boolean | undefined
}

/** The settings in force, read at each model call: `Effect.provideService(ModelSettings, { maxTokens: 1024 })`. */
export const ModelSettings: Context.Reference<ModelSettings> = Context.Reference<ModelSettings>(
  "effect-spec-agents/ModelSettings",
  { defaultValue: () => ({}) }
)
