import type { AiError } from "effect/ai/AiError"
import * as ModelFailure from "../ModelFailure.ts"
import type { ModelSettings } from "../ModelSettings.ts"
import { budgetOf, isClaudeBudget, type Named, thinksUnasked } from "./thinking.ts"
import * as wordings from "./wordings.ts"

// How many tokens a reply may take, where the app has not said.

const answerTokens = 8192

/** With the answer, the largest stays under the 64,000 tokens that thinking models give at least. */
const thinkingTokens = { none: 0, minimal: 2048, low: 8192, medium: 16_384, high: 32_768, xhigh: 49_152, max: 49_152 }

/** The share of a model's 64,000 tokens that Anthropic's SDK makes of an effort. */
const claudeBudgets = { none: 0, minimal: 1280, low: 6400, medium: 19_200, high: 38_400, xhigh: 64_000, max: 64_000 }

/** Room for an answer, and for the thinking that counts against the same limit. A budget comes on top of any limit. */
export const defaultMaxTokens = (model: Named, reasoning: ModelSettings["reasoning"]): number => {
  if (reasoning === undefined) return answerTokens + (thinksUnasked(model.name) ? thinkingTokens.medium : 0)
  return (
    answerTokens + (typeof reasoning === "object" || isClaudeBudget(model, reasoning) ? 0 : thinkingTokens[reasoning])
  )
}

/** For a model that has used up its limit on thinking. */
export const largestMaxTokens: number = answerTokens + thinkingTokens.max

/** The most that a provider may write, and bill, under these settings. */
export const mostOutputTokens = (
  model: Named,
  { maxTokens = answerTokens, reasoning = "none" }: ModelSettings
): number => {
  if (typeof reasoning === "object") return maxTokens + budgetOf(reasoning)
  return maxTokens + (isClaudeBudget(model, reasoning) ? claudeBudgets[reasoning] : 0)
}

/**
 * The limit to try after a refusal that a lower one may cure. Where prompt and reply share a window, the reply keeps an
 * eighth of it: past that, it is the prompt that must get shorter.
 */
export const lowerMaxTokens = (error: AiError, maxTokens: number): number | undefined => {
  const { code, detail } = ModelFailure.of(error)
  const isShared = code === "context_full" && wordings.outputLimit.test(detail)
  if (!isShared && code !== "max_tokens_refused") return undefined
  const window = Number(wordings.windowSize.exec(detail)?.[1] ?? answerTokens)
  const least = isShared ? Math.min(answerTokens, Math.floor(window / 8)) : 512
  // Models' own limits are powers of two, or just under one.
  const lower = Math.max(least, 2 ** Math.ceil(Math.log2(maxTokens) - 1))
  return lower < maxTokens ? lower : undefined
}
