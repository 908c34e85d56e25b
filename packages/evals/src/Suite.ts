import type { Agent } from "effect-spec-agents/agent"
import type { App } from "effect-spec-agents/app"
import type { Case } from "./Case.ts"

const TypeId = "~effect-spec-agents/Suite"

export interface Options {
  readonly name: string
  readonly app: App.Any
  /** The app's first agent unless set. */
  readonly agent?: Agent.Any
  readonly cases: ReadonlyArray<Case>
  /** How often each case is tried. Once unless set. */
  readonly trials?: number
}

/** An agent and the cases that it is tried on. */
export interface Suite extends Options {
  readonly [TypeId]: typeof TypeId
  readonly trials: number
}

export const make = (options: Options): Suite => ({ ...options, [TypeId]: TypeId, trials: options.trials ?? 1 })

/** Whether a value came from `make`. */
export const isSuite = (value: unknown): value is Suite =>
  typeof value === "object" && value !== null && TypeId in value
