import * as Schema from "effect/Schema"
import type * as Stream from "effect/Stream"
import type { Suite } from "./Suite.ts"
import type { Trial } from "./Trial.ts"

/** A suite could not run at all, as when its app does not start. */
export class EvalError extends Schema.TaggedError<EvalError>()("EvalError", { message: Schema.String }) {}

/** The budget ran out before the last trial began. Pass the trials so far as `done` to go on. */
export class BudgetSpent extends Schema.TaggedError<BudgetSpent>()("BudgetSpent", { message: Schema.String }) {}

export interface RunOptions {
  /** How often each case is tried, in place of the suite's number. */
  readonly trials?: number | undefined
  /** The ids of the cases to run. All of them unless set. */
  readonly only?: ReadonlyArray<string> | undefined
  /** How many trials run at once. 4 unless set. */
  readonly concurrency?: number | undefined
  /** What this run may spend, the simulated user and the judges included. `done` does not count. */
  readonly budget?: { readonly usd?: number | undefined; readonly tokens?: number | undefined } | undefined
  /** The trials of a stopped run. Those that passed or failed are not run or given again, and errors are. */
  readonly done?: ReadonlyArray<Trial> | undefined
}

/** Gives each trial as it ends, in any order. Interrupting the Stream drops every copy of the data. */
export type Runner = (suite: Suite, options?: RunOptions) => Stream.Stream<Trial, EvalError | BudgetSpent>
