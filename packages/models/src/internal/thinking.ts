import type * as Sdk from "@ai-sdk/provider"
import type { ModelSettings, ReasoningEffort } from "../ModelSettings.ts"

// What a model's name says of how it thinks, and how each provider is asked for that.

/** A model as its Layer names it. */
export interface Named {
  readonly provider: string
  readonly name: string
}

type Reasoning = ModelSettings["reasoning"]

/** 4.5 for `claude-sonnet-4-5-20250929`, `us.anthropic.claude-sonnet-4-5-v1:0` and `anthropic/claude-sonnet-4.5`. */
export const claudeVersion = (name: string): number | undefined => {
  const [, major, minor = 0] = /claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?/.exec(name) ?? []
  return major === undefined ? undefined : Number(`${major}.${minor}`)
}

const isOpenAiReasoner = (name: string): boolean =>
  /(^|[./])(o\d|gpt-([5-9]|\d\d))/.test(name) && !name.includes("chat")

export const thinksUnasked = (name: string): boolean =>
  (claudeVersion(name) ?? 0) >= 5 || isOpenAiReasoner(name) || /gemini-(2\.5|[3-9])/.test(name)

const claudeHosts = ["anthropic", "bedrock", "amazon-bedrock", "vertex", "googleVertex"]

/** Whether the SDK sends this as a thinking budget of Claude's, which it then adds to the output limit by itself. */
export const isClaudeBudget = ({ provider, name }: Named, reasoning: Reasoning): boolean => {
  // Other vendors' models are served through Anthropic's API too, as the older kind.
  const version = claudeVersion(name) ?? (provider === "anthropic" ? 0 : Infinity)
  return claudeHosts.includes(provider) && version < (typeof reasoning === "object" ? 4.7 : 4.6)
}

/** Claude takes no smaller budget. */
export const budgetOf = (reasoning: Reasoning): number =>
  typeof reasoning === "object" ? Math.max(1024, reasoning.budgetTokens) : 0

export const effortOf = (reasoning: NonNullable<Reasoning>): ReasoningEffort => {
  if (typeof reasoning === "string") return reasoning
  return reasoning.budgetTokens <= 2048 ? "low" : reasoning.budgetTokens <= 8192 ? "medium" : "high"
}

/** What the AI SDK's own `reasoning` option cannot say. Gemini keeps its thoughts to itself unless asked. */
export const thinkingOptions = (model: Named, reasoning: Reasoning): Sdk.SharedV4ProviderOptions => {
  // The SDK asks for this only under the names that OpenAI itself uses.
  const openai = isOpenAiReasoner(model.name) ? { include: ["reasoning.encrypted_content"] } : {}
  if (reasoning === undefined) return { openai }
  if (typeof reasoning === "string") {
    return {
      openai,
      openrouter: { reasoning: { effort: reasoning === "max" ? "xhigh" : reasoning } },
      ...(reasoning !== "none" && { google: { thinkingConfig: { includeThoughts: true } } })
    }
  }
  const enabled = { type: "enabled", budgetTokens: budgetOf(reasoning) }
  return {
    openai,
    openrouter: { reasoning: { max_tokens: budgetOf(reasoning) } },
    google: { thinkingConfig: { includeThoughts: true, thinkingBudget: reasoning.budgetTokens } },
    ...(claudeVersion(model.name) === undefined && { anthropic: { thinking: enabled } }),
    ...(isClaudeBudget(model, reasoning) && { anthropic: { thinking: enabled }, bedrock: { reasoningConfig: enabled } })
  }
}
