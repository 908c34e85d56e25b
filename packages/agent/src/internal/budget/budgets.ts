import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { RunInfo } from "effect-spec-agents/tools"
import type { Owner } from "../../records/Records.ts"
import { ownerOf } from "../../records/Scoped.ts"
import type { Account, PersonalAccounts } from "../../records/SpendRepository.ts"

// Which budgets are in force, and where each is counted.

export const subjects = ["run", "conversation", "principal", "tenant", "global"] as const

/** A limit on what model calls may take. */
export interface Budget {
  readonly name: string
  readonly unit: "usd" | "tokens"
  readonly limit: number
  readonly per: (typeof subjects)[number] | { readonly key: string }
  readonly period: "day" | "month" | "forever"
}

/** Who draws on a budget. */
export interface Spender {
  readonly owner: Owner
  readonly runId?: string | undefined
  readonly conversationId?: string | undefined
}

/** A budget with the run that first came under it, so that what that run starts is charged to it. */
export interface Drawing extends Spender {
  readonly budget: Budget
}

export const Drawings: Context.Reference<ReadonlyArray<Drawing>> = Context.Reference<ReadonlyArray<Drawing>>(
  "effect-spec-agents/Drawings",
  { defaultValue: () => [] }
)

export const drawingOn = <A, E>(
  budgets: ReadonlyArray<Budget>,
  { deps, runId, conversationId }: RunInfo,
  next: Effect.Effect<A, E>
): Effect.Effect<A, E> =>
  Effect.updateService(next, Drawings, (outer) => [
    ...outer,
    ...budgets.map((budget) => ({ budget, owner: ownerOf(deps.user), runId, conversationId }))
  ])

// Each budget has a key of its own. In one list, the last of two merged Layers would silently lift the other's.
const prefix = "effect-spec-agents/Budget/"

const identityOf = ({ name, unit, limit, per, period }: Budget): string =>
  JSON.stringify([name, unit, limit, per, period])

export const ambientContext = (budget: Budget): Context.Context<never> =>
  Context.make(Context.Service<never, Budget>(prefix + identityOf(budget)), budget)

/** The budgets of `BudgetGate.layer` and `BudgetGate.within`. */
export const ambientBudgets = (context: Context.Context<never>): ReadonlyArray<Budget> =>
  [...context.mapUnsafe].flatMap(([key, value]) => (key.startsWith(prefix) ? [value as Budget] : []))

/** Accounts count tokens or billionths of a dollar, so that sums are exact. */
export const scaleOf = ({ unit }: Budget): number => (unit === "usd" ? 1e9 : 1)

const windowOf = (period: Budget["period"], now: number) =>
  new Date(now).toISOString().slice(0, { day: 10, month: 7, forever: 0 }[period])

export const accountOf = ({ name, unit, per, period }: Budget, spender: Spender, now: number): Account => {
  const isPersonal = per === "run" || per === "conversation" || per === "principal"
  const owner = { tenantId: per === "global" ? "" : spender.owner.tenantId, id: isPersonal ? spender.owner.id : "" }
  const subject = per === "run" ? spender.runId : per === "conversation" ? spender.conversationId : ""
  return { id: JSON.stringify([name, unit, per, owner.tenantId, owner.id, subject, windowOf(period, now)]), owner }
}

/** What `accountOf` gives for each person of a tenant, where the budget is per principal. */
export const personalAccounts = (budget: Budget, tenantId: string, now: number): PersonalAccounts => ({
  idStart: JSON.stringify([budget.name, budget.unit, "principal", tenantId]).slice(0, -1),
  idEnd: JSON.stringify([windowOf(budget.period, now)]).slice(1),
  limit: Math.round(budget.limit * scaleOf(budget))
})
