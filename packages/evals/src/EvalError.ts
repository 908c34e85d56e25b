import * as Schema from "effect/Schema"

/** A suite could not run at all, as when its app does not start. */
export class EvalError extends Schema.TaggedError<EvalError>()("EvalError", { message: Schema.String }) {}

/** The budget ran out before the last trial began. Pass the trials so far as `done` to go on. */
export class BudgetSpent extends Schema.TaggedError<BudgetSpent>()("BudgetSpent", { message: Schema.String }) {}
