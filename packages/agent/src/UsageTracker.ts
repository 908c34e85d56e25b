import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { CurrentPrincipal, NotPermitted } from "effect-spec-agents"
import { Usage } from "effect-spec-agents/tools"
import { AgentStore } from "./AgentStore.ts"
import { accountOf, type Budget, scaleOf } from "./internal/budget/budgets.ts"
import { currentOwner, type StoreError } from "./records/Scoped.ts"
import type { LookupError } from "./Runs.ts"
import type { Spend, SpendQuery, SpendTotal } from "./records/SpendRepository.ts"

// What model calls have cost. These ask for no permission beyond the principal's tenant; `SpendApi` does.

type Services = AgentStore | CurrentPrincipal

/** Sums the principal's model calls, or the tenant's: `UsageTracker.totals({ by: ["day", "model"] })`. */
export const totals: (
  query?: SpendQuery
) => Effect.Effect<ReadonlyArray<SpendTotal>, NotPermitted | StoreError, Services> = Effect.fnUntraced(function* (
  query = {}
) {
  const { slice } = yield* (yield* AgentStore).spend.totals(query)
  return yield* slice({ offset: 0, limit: Number.MAX_SAFE_INTEGER, ordering: [] })
})

/** What a run has cost. Its sums leave out a call that is under way, and the runs of its sub-agents. */
export interface RunCost {
  readonly runId: string
  readonly usage: Usage
  /** `null` if a model that it called has no price. */
  readonly usd: number | null
  /** A step that was tried again, or began with a summary, has several. */
  readonly calls: ReadonlyArray<Spend>
}

/** The cost of the principal's own run, call by call. */
export const ofRun: (runId: string) => Effect.Effect<RunCost, LookupError, Services> = Effect.fnUntraced(
  function* (runId) {
    const { spend, runs } = yield* AgentStore
    const calls = yield* spend.ofRun(runId)
    if (calls.length === 0) yield* runs.get(runId)
    const settled = calls.filter(({ status }) => status !== "reserved")
    const billionths = settled.reduce((total, { usd }) => total + Math.round((usd ?? 0) * 1e9), 0)
    return {
      runId,
      usage: settled.reduce((total, { usage }) => Usage.sum(total, usage), Usage.zero),
      usd: settled.some(({ usd }) => usd === null) ? null : billionths / 1e9,
      calls
    }
  }
)

/** How a budget stands in the current period, in its own unit. */
export interface BudgetUse {
  readonly spent: number
  /** Held for calls that are under way. */
  readonly reserved: number
  readonly remaining: number
}

/** How a budget stands for the principal. One that is per run or per conversation needs one of the principal's runs. */
export const ofBudget: (budget: Budget, runId?: string) => Effect.Effect<BudgetUse, LookupError, Services> =
  Effect.fnUntraced(function* (budget, runId) {
    const { spend, runs } = yield* AgentStore
    const run = runId === undefined ? undefined : yield* runs.get(runId)
    const spender = { owner: yield* currentOwner, runId, conversationId: run?.conversationId }
    const { used, reserved } = yield* spend.balance(accountOf(budget, spender, yield* Clock.currentTimeMillis).id)
    const scale = scaleOf(budget)
    return {
      spent: (used - reserved) / scale,
      reserved: reserved / scale,
      remaining: Math.max(0, Math.round(budget.limit * scale) - used) / scale
    }
  })
