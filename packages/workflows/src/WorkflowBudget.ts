import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import { DeclarationError } from "effect-spec-agents"

export interface Options {
  /** How many calls of `agent` it may make. 1,000 unless set. */
  readonly agents?: number | undefined
  /** How many agents work at once. 8 unless set. */
  readonly concurrency?: number | undefined
  /** Tokens of every kind, reserved before each model call as by a `BudgetGate`. */
  readonly tokens?: number | undefined
  readonly usd?: number | undefined
  /** From its start, with the time that it waits or is down. */
  readonly wallTime?: Duration.Input | undefined
}

/** The caps on one execution. They hold beside every `BudgetGate`, and what is used carries over a resume. */
export interface WorkflowBudget extends Options {
  readonly agents: number
  readonly concurrency: number
  readonly wallTime: Duration.Duration
}

/** Declares caps that several workflows can name. It throws if one is out of range. */
export const make = (options: Options = {}): WorkflowBudget => {
  const { agents = 1000, concurrency = 8, tokens, usd } = options
  const refuse = (problem: string) => new DeclarationError("WorkflowBudget", problem)
  for (const [name, value, least] of [
    ["agents", agents, 0],
    ["concurrency", concurrency, 1],
    ["tokens", tokens ?? 0, 0]
  ] as const) {
    if (!Number.isSafeInteger(value) || value < least) throw refuse(`${name} must be an integer of at least ${least}.`)
  }
  if (usd !== undefined && !(Number.isFinite(usd) && usd >= 0)) throw refuse("usd must be a number of at least 0.")
  const wallTime = Option.filter(Duration.fromInput(options.wallTime ?? Duration.infinity), Duration.isPositive)
  if (Option.isNone(wallTime)) throw refuse('wallTime must be a time above 0, such as "10 minutes".')
  return { agents, concurrency, tokens, usd, wallTime: wallTime.value }
}
