import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"
import { Refusal } from "effect-spec-agents"
import { AgentFailed, WorkflowFailed } from "../Errors.ts"
import type { Failure } from "../Execution.ts"
import type { State } from "./records.ts"

/** What a workflow or a step declares that it ends with. */
export interface Declared {
  readonly result?: Schema.Codec<unknown, unknown> | undefined
  readonly errors?: ReadonlyArray<Refusal.ErrorClass> | undefined
}

const resultCodec = ({ result = Schema.Void }: Declared) => Schema.toCodecJson(result)
const errorCodec = ({ errors = [] }: Declared) =>
  Schema.toCodecJson(Schema.Union(errors as ReadonlyArray<unknown> as ReadonlyArray<Schema.Codec<unknown, unknown>>))

/** A cause as its owner may see it. */
export const describe = (cause: Cause.Cause<unknown>, { errors }: Declared = {}): Failure => {
  const error = Cause.hasDies(cause) ? undefined : Cause.squash(cause)
  const { code, message } =
    error instanceof AgentFailed || error instanceof WorkflowFailed ? error : Refusal.fromError(error, errors).error
  return { code, message }
}

/** An exit as it is stored. An unexpected cause goes to the log. */
export const toState: (exit: Exit.Exit<unknown, unknown>, declared: Declared) => Effect.Effect<State> =
  Effect.fnUntraced(
    function* (exit, declared) {
      if (Exit.isSuccess(exit)) {
        const value = yield* Schema.encodeEffect(resultCodec(declared))(declared.result && exit.value)
        return { status: "completed", value } as const
      }
      const [error, found] = [describe(exit.cause, declared), Cause.squash(exit.cause)]
      if (error.code === "internal") yield* Effect.logError("A workflow failed unexpectedly", exit.cause)
      const isDeclared = !Cause.hasDies(exit.cause) && declared.errors?.some((type) => found instanceof type)
      const typed = isDeclared && { value: yield* Schema.encodeEffect(errorCodec(declared))(found) }
      return { status: "failed", error, ...typed } as const
    },
    Effect.catch((unfit) => toState(Exit.die(unfit), {}))
  )

/** The result or the error that a final state holds. */
export const fromState = ({ status, value, error }: State, declared: Declared): Effect.Effect<unknown, unknown> => {
  if (status === "completed") return Effect.orDie(Schema.decodeEffect(resultCodec(declared))(value ?? null))
  if (value !== undefined) return Effect.flip(Effect.orDie(Schema.decodeEffect(errorCodec(declared))(value)))
  return Effect.fail(new WorkflowFailed(error ?? { code: "cancelled", message: "The execution was cancelled." }))
}
