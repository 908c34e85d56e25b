import { BudgetGate } from "effect-spec-agents/agent"

/** Caps each run, with its sub-agents: `CostGuard.make({ usd: 0.5 })`. It is a budget per run, named `cost_guard`. */
export const make = (limit: BudgetGate.Limit): BudgetGate.BudgetGate =>
  BudgetGate.make({ ...limit, name: "cost_guard", per: "run" })
