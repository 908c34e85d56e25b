import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { DeclarationError } from "effect-spec-agents"
import type { Capability } from "./Capability.ts"
import { ambientBudgets, ambientContext, type Budget, drawingOn, subjects } from "./internal/budget/budgets.ts"

export type { Budget }

/** A limit in US dollars, or in tokens of every kind. */
export type Limit =
  | { readonly usd: number; readonly tokens?: undefined }
  | { readonly tokens: number; readonly usd?: undefined }

export type Options = Limit & {
  /** Use is counted under this name, so the limit can change, and agents that name one budget share it. */
  readonly name: string
  /** Who has one of their own. All calls of one tenant that are given the same `key` share one. */
  readonly per: Budget["per"]
  /** When it starts afresh, in UTC. `"forever"` unless set. */
  readonly period?: Budget["period"] | undefined
}

/** A budget. In an agent's `capabilities`, it covers that agent's runs and all the runs that those start. */
export interface BudgetGate extends Budget, Capability {}

const isLabel = (text: unknown) => typeof text === "string" && text.length > 0 && text.length <= 128

/**
 * Declares a budget. It throws if the options are wrong.
 *
 * ```ts
 * const Daily = BudgetGate.make({ name: "daily", usd: 2, per: "principal", period: "day" })
 * ```
 */
export const make = ({ name, usd, tokens, per, period = "forever" }: Options): BudgetGate => {
  if (!isLabel(name)) throw new DeclarationError("BudgetGate", "a budget needs a name of 1 to 128 characters.")
  const refuse = (problem: string) => new DeclarationError(name, problem)
  if ((usd === undefined) === (tokens === undefined)) throw refuse("a budget has either usd or tokens; give one.")
  if (usd !== undefined && !(Number.isFinite(usd) && usd >= 0)) throw refuse("usd must be a number of at least 0.")
  if (tokens !== undefined && !(Number.isSafeInteger(tokens) && tokens >= 0))
    throw refuse("tokens must be an integer of at least 0.")
  if (typeof per === "string" ? !subjects.includes(per) : !isLabel(per?.key))
    throw refuse(`per must be ${subjects.join(", ")} or { key } with 1 to 128 characters.`)
  if (!["day", "month", "forever"].includes(period)) throw refuse("period must be day, month or forever.")

  const budget: Budget = { name, unit: usd === undefined ? "tokens" : "usd", limit: usd ?? tokens, per, period }
  return { ...budget, wrapRun: (next, run) => drawingOn([budget], run, next) }
}

/** Puts budgets on every run under the Layer. Such Layers add up. */
export const layer = (...budgets: ReadonlyArray<Budget>): Layer.Layer<never> =>
  Layer.succeedContext(Context.mergeAll(...budgets.map(ambientContext)))

/** The budgets that `layer` and `within` have put in force. */
export const current: Effect.Effect<ReadonlyArray<Budget>> = Effect.map(Effect.context<never>(), ambientBudgets)

/**
 * Puts a budget on every run that an Effect starts or resumes, beside those that it has already.
 *
 * ```ts
 * work.pipe(BudgetGate.within(BudgetGate.make({ name: "job", usd: 5, per: { key: jobId } })))
 * ```
 */
export const within =
  (budget: Budget) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.provideContext(effect, ambientContext(budget))
