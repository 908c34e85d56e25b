import * as Effect from "effect/Effect"
import { mostOutputTokens, type Tariff, tariffOf } from "#models"
import { Usage } from "effect-spec-agents/tools"
import { BudgetExceededError } from "../../BudgetExceededError.ts"
import type { ModelRequest } from "../../Capability.ts"
import { whose } from "../../records/Notice.ts"
import { currentOwner, type Scoped } from "../../records/Scoped.ts"
import { RunError } from "../../RunError.ts"
import type { Hold, Spend, SpendRepository } from "../../records/SpendRepository.ts"
import { accountOf, type Budget, type Drawing, scaleOf } from "./budgets.ts"
import { inputTokens } from "./estimate.ts"

/** A call before its figures are known. */
export type ModelCharge = Omit<Spend, "status" | "usage" | "usd">

const amountOf = (budget: Budget, { usage, usd }: Spend): number =>
  budget.unit === "usd"
    ? Math.round(usd! * scaleOf(budget))
    : Math.ceil(usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens + usage.outputTokens)

/** The most that a request may take. Writing its input to the provider's cache can cost more than sending it fresh. */
const atMost = (call: ModelCharge, request: ModelRequest, tariff: Tariff | undefined): Spend => {
  const usage = {
    ...Usage.zero,
    inputTokens: inputTokens(request),
    outputTokens: mostOutputTokens(request.model, request.settings)
  }
  const cached = { ...usage, inputTokens: 0, cacheWriteTokens: usage.inputTokens }
  const usd = tariff ? Math.max(tariff(usage), tariff(cached)) : null
  return { ...call, status: "reserved", usage, usd }
}

/** Takes the most that a call may cost from every budget, and gives the way to settle it. */
export const reserve: (
  repository: SpendRepository,
  drawings: ReadonlyArray<Drawing>,
  call: ModelCharge,
  request: ModelRequest
) => Scoped<(spend: Spend) => Scoped<void>, RunError> = Effect.fnUntraced(
  function* (repository, drawings, call, request) {
    const tariff = yield* tariffOf(request.model)
    const inDollars = drawings.find(({ budget }) => budget.unit === "usd")
    if (inDollars && !tariff) {
      return yield* new RunError({
        code: "unpriced_model",
        message: `The budget "${inDollars.budget.name}" is in USD, and ${call.provider}:${call.model} has no price. Give it one with Prices.layer, or set the budget in tokens.`
      })
    }

    const most = atMost(call, request, tariff)
    // A budget that is in force twice is charged once, under its lower limit.
    const holds = new Map<string, Hold & { readonly budget: Budget }>()
    for (const { budget, ...spender } of drawings) {
      const account = accountOf(budget, spender, call.createdAt)
      const limit = Math.round(budget.limit * scaleOf(budget))
      if (limit < (holds.get(account.id)?.limit ?? Infinity))
        holds.set(account.id, { account, limit, amount: amountOf(budget, most), budget })
    }

    const [short] = yield* repository.reserve(most, [...holds.values()])
    if (short !== undefined) {
      const hold = holds.get(short)!
      const { budget, amount } = hold
      const data = { ...whose(yield* currentOwner), runId: call.runId, budget: budget.name }
      yield* repository.reached(hold, { type: "budget.reached", data })
      return yield* new BudgetExceededError({ budget, needed: amount / scaleOf(budget) })
    }
    return (spend: Spend) =>
      repository.settle(
        spend,
        new Map([...holds].map(([id, hold]) => [id, amountOf(hold.budget, spend) - hold.amount]))
      )
  }
)
