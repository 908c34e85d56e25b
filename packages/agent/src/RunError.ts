import * as Data from "effect/Data"
import * as Schema from "effect/Schema"
import type { RunWithSteps } from "./Run.ts"

/** Ends the run as `failed`. The code and message reach its owner; the cause does not. */
export class RunError extends Schema.TaggedError<RunError>()("RunError", {
  code: Schema.String,
  message: Schema.String,
  cause: Schema.optionalKey(Schema.Defect())
}) {}

/** How `handle` and `resume` report a run that ended as `failed`. */
export class RunFailed extends Data.TaggedError("RunFailed")<{
  readonly code: string
  readonly message: string
  readonly run: RunWithSteps
}> {}
