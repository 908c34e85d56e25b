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
export const asToolFailure =
  (declared: ReadonlyArray<Refusal.ErrorClass>) =>
  (error: unknown): Effect.Effect<never, ToolError | ApprovalRequired> =>
    error instanceof ToolError || error instanceof ApprovalRequired
      ? Effect.fail(error)
      : Refusal.isExpected(error, declared)
        ? Effect.fail(new ToolError(Refusal.fromError(error, declared).error))
        : Effect.die(error)

/** A guard refused the call before the tool ran. */
export class ToolGuardError extends ToolError {
  override readonly name: string = "ToolGuardError"
}
