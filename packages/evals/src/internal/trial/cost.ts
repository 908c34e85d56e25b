import * as Effect from "effect/Effect"
import type { CurrentPrincipal } from "effect-spec-agents"
import { type AgentStore, UsageTracker } from "effect-spec-agents/agent"
import { Usage } from "effect-spec-agents/tools"
import type { Cost } from "../../Trial.ts"

export const free: Cost = { usage: Usage.zero, usd: 0 }

export const tokensOf = ({ usage }: Cost): number =>
  usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens + usage.outputTokens

export const totalOf = (costs: ReadonlyArray<Cost>): Cost => ({
  usage: costs.map(({ usage }) => usage).reduce(Usage.sum, Usage.zero),
  usd: costs.reduce<number | null>((sum, { usd }) => (sum === null || usd === null ? null : sum + usd), 0)
})

/** What the principal has spent in a store. A model that used no tokens cost nothing, even without a price. */
export const spentSince = (since: number): Effect.Effect<Cost, unknown, AgentStore | CurrentPrincipal> =>
  Effect.map(UsageTracker.totals({ since }), ([total]) => {
    if (!total) return free
    const { usage, usd, unpricedCalls } = total
    return { usage, usd: unpricedCalls > 0 && tokensOf({ usage, usd }) > 0 ? null : usd }
  })
