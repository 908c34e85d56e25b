import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"
import { Refusal } from "effect-spec-agents"
import { AgentFailed, WorkflowFailed } from "../Errors.ts"
import type { Pass } from "./frame.ts"
import type { Entry, Failure, State } from "./records.ts"
import { nameOf } from "./replay.ts"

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

/** The exit that a final state holds. It fails if what is declared no longer fits that. */
export const fromState = (
  { status, value, error }: State,
  declared: Declared
): Effect.Effect<Exit.Exit<unknown, unknown>, Schema.SchemaError> => {
  if (status === "completed") return Effect.map(Schema.decodeEffect(resultCodec(declared))(value ?? null), Exit.succeed)
  if (value !== undefined) return Effect.map(Schema.decodeEffect(errorCodec(declared))(value), Exit.fail)
  const failure = error ?? { code: "cancelled", message: "The execution was cancelled." }
  return Effect.succeed(Exit.fail(new WorkflowFailed(failure)))
}

/** A finished call's stored outcome. */
export const replayed = ({ block }: Pass, entry: Entry, declared: Declared): Effect.Effect<unknown, unknown> =>
  fromState(entry, declared).pipe(
    Effect.catch(() => block(`its schema refuses the stored outcome of ${nameOf(entry)}`)),
    Effect.flatten
  )
