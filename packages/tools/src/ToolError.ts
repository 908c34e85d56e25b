import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { ApprovalRequired, Issue, Refusal } from "effect-spec-agents"
import { isExpected, isOutcomeUnknown } from "#kernel"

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
    const told = (error: unknown): Cause.Cause<ToolError | ApprovalRequired> => {
      if (error instanceof ToolError || error instanceof ApprovalRequired) return Cause.fail(error)
      if (!isExpected(error, declared)) return Cause.die(error)
      const refusal = Cause.fail(new ToolError(Refusal.fromError(error, declared).error))
      // What left an outcome unknown is still a defect to the failure policy and the log.
      return isOutcomeUnknown(error) && error.cause !== undefined
        ? Cause.combine(refusal, Cause.die(error.cause))
        : refusal
    }
    return Effect.catch(call, (error) => Effect.failCause(told(error)))
  }

/** A guard refused the call before the tool ran. */
export class ToolGuardError extends ToolError {
  override readonly name: string = "ToolGuardError"
}
