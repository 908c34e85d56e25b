import { BudgetGate } from "effect-spec-agents/agent"

/**
 * A budget per run, named `cost_guard`, that the run's sub-agents share: `CostGuard.make({ usd: 0.5 })`. A call is
 * refused unless the most that it may take is left, so the limit must be well above the agent's `maxTokens`.
 */
export const make = (limit: BudgetGate.Limit): BudgetGate.BudgetGate =>
  BudgetGate.make({ ...limit, name: "cost_guard", per: "run" })
