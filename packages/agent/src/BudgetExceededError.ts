import type { Budget } from "./BudgetGate.ts"
import { RunError } from "./RunError.ts"

/** Ends a run as `budget_exceeded`, before a model call that a budget has too little left for. */
export class BudgetExceededError extends RunError {
  readonly budget: Budget
  /** What the call would have reserved, in the budget's unit. */
  readonly needed: number

  constructor({ budget, needed }: Pick<BudgetExceededError, "budget" | "needed">) {
    const { name, limit, period } = budget
    const unit = budget.unit === "usd" ? "USD" : "tokens"
    const cure =
      needed > limit
        ? "Raise the budget, lower maxTokens or send less."
        : period === "forever"
          ? "Ask for it to be raised."
          : `It starts afresh with the next ${period}, in UTC.`
    // What is used goes unsaid: other principals may share the budget.
    super({
      code: "budget_exceeded",
      message: `The budget "${name}" of ${limit} ${unit} has too little left for a model call that may take ${needed} ${unit}. ${cure}`
    })
    this.budget = budget
    this.needed = needed
  }
}
