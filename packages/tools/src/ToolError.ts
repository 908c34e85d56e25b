import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { ApprovalRequired, Issue, Refusal } from "effect-spec-agents"

/** A failure that the model is told about in full. The run goes on. */
export class ToolError extends Schema.TaggedError<ToolError>()("ToolError", {
  code: Schema.String.pipe(Schema.withConstructorDefault(Effect.succeed("tool_error"))),
  message: Schema.String,
  issues: Schema.optionalKey(Schema.Array(Issue))
}) {}

/** Turns the kernel's errors and those `declared` into a `ToolError`. A pause stays one, and the rest are defects. */
export const withToolFailures =
  (declared: ReadonlyArray<Refusal.ErrorClass>) =>
  <A, R>(call: Effect.Effect<A, unknown, R>): Effect.Effect<A, ToolError | ApprovalRequired, R> => {
    const told = (error: unknown): Cause.Reason<ToolError | ApprovalRequired> =>
      error instanceof ToolError || error instanceof ApprovalRequired
        ? Cause.makeFailReason(error)
        : Refusal.isExpected(error, declared)
          ? Cause.makeFailReason(new ToolError(Refusal.fromError(error, declared).error))
          : Cause.makeDieReason(error)
    return Effect.catchCause(call, ({ reasons }) =>
      Effect.failCause(Cause.fromReasons(reasons.map((it) => (Cause.isFailReason(it) ? told(it.error) : it))))
    )
  }

/** A guard refused the call before the tool ran. */
export class ToolGuardError extends ToolError {
  override readonly name: string = "ToolGuardError"
}
