import { BudgetGate } from "effect-spec-agents/agent"

/**
 * A budget per run, named `cost_guard`, that the run's sub-agents share. A call is refused unless the most that it may
 * take is left, so the limit must be well above the agent's `maxTokens`.
 *
 * ```ts
 * Agent.make("support", { capabilities: [CostGuard.make({ usd: 0.5 })] })
 * ```
 */
export const make = (limit: BudgetGate.Limit): BudgetGate.BudgetGate =>
  BudgetGate.make({ ...limit, name: "cost_guard", per: "run" })
