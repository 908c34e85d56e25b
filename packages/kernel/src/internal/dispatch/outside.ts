import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Decoded } from "../../Arguments.ts"
import { DeclarationError, PreconditionFailed } from "../../Errors.ts"
import type { Args } from "../declaration/draft.ts"
import { isExpected } from "../expected.ts"
import { serverArgumentsFor } from "./arguments.ts"
import { tellCreated } from "./auditSubjects.ts"
import { maybe, type Permitted } from "./checks.ts"
import type { Dispatch } from "./dispatch.ts"
import { type AppFailure, type Failure, outcomeUnknown } from "./failures.ts"
import { attempt, type Work } from "./outcome.ts"
import { present } from "./present.ts"
import { recordStart, AfterCommit, transact } from "./transaction.ts"

export const requireNoTransaction = ({
  draft,
  transactions: { connection, isOpen }
}: Dispatch): Effect.Effect<void> => {
  const refuse = (problem: string) => Effect.die(new DeclarationError(draft.name, problem))
  if (connection === undefined) return Effect.void
  if (!isOpen) return refuse("it calls outside, and its Transactor cannot tell if a transaction is open; add isOpen.")
  return Effect.flatMap(isOpen, (open) =>
    open
      ? refuse("it calls outside, which no transaction can roll back; dispatch it after the open one has ended.")
      : Effect.void
  )
}

export const findIntent = ({ draft, caller }: Dispatch): Effect.Effect<unknown, AppFailure> =>
  maybe(() => draft.outside!.find(caller.call.idempotencyKey, caller))

/** The intent, which must be there. */
export const storedIntent = (call: Dispatch): Effect.Effect<unknown, AppFailure> =>
  Effect.filterOrElse(
    findIntent(call),
    (intent) => intent !== undefined,
    () => Effect.die(new DeclarationError(call.draft.name, "find gave no intent; store it under call.idempotencyKey."))
  )

/** Takes a committed intent to its end. `finish` runs in the transaction that settles it. */
export const complete: <A>(
  call: Dispatch,
  intent: unknown,
  finish: (settled: unknown) => Effect.Effect<A, Failure>
) => Effect.Effect<A, Failure> = Effect.fnUntraced(function* (call, intent, finish) {
  const { draft, signature, caller } = call
  const { name, errors = [] } = draft
  const outside = draft.outside!
  if (outside.state(intent) === "settled") return yield* transact(call, finish(intent))
  if (outside.state(intent) === "refused") {
    const message = "This call was refused, and took no effect."
    return yield* new PreconditionFailed({ status: 409, code: "refused", message })
  }

  const stillPending = (cause: Cause.Cause<unknown>) =>
    serverArgumentsFor(call).pipe(
      Effect.flatMap((server) => signature.input.conceal(Effect.failCause(cause), call.raw, server)),
      Effect.catchCause((concealed) => Effect.logError(`The outside call of "${name}" is still pending`, concealed)),
      Effect.andThen(
        outcomeUnknown(
          "The call was recorded, but not completed.",
          "A repeat under the same idempotency key completes it; a new call could do it twice."
        )
      )
    )

  // A repeat or a job may have got here first.
  const conclude = Effect.fnUntraced(function* (state: string, write: (intent: unknown) => Work<unknown, AppFailure>) {
    const current = yield* storedIntent(call)
    const isPending = outside.state(current) === "pending"
    if (isPending) yield* attempt(() => write(current))
    const concluded = isPending ? yield* storedIntent(call) : current
    if (outside.state(concluded) === state) return concluded
    return yield* Effect.die(new DeclarationError(name, `the intent should now be ${state}; have state say so.`))
  })

  const exit = yield* Effect.exit(attempt(() => outside.call(intent, caller)))
  if (Exit.isSuccess(exit)) {
    const settled = conclude("settled", (current) => outside.settle(current, exit.value, caller))
    return yield* Effect.catchCause(transact(call, Effect.flatMap(settled, finish)), stillPending)
  }
  const isDefinite = exit.cause.reasons.every(
    (reason) => Cause.isFailReason(reason) && isExpected(reason.error, errors)
  )
  if (!isDefinite) return yield* stillPending(exit.cause)
  const refused = conclude("refused", (current) => outside.refused(current, Cause.squash(exit.cause), caller))
  yield* Effect.catchCause(transact(call, refused), stillPending)
  return yield* Effect.failCause(exit.cause)
})

/** What is left of a call once its intent has committed. */
export const callOutside = (call: Dispatch, decoded: Decoded<Args>, intent: unknown): AfterCommit =>
  new AfterCommit(complete(call, intent, (settled) => present(call, decoded, { items: [settled] })))

/** Takes up the intent of an earlier try, if there is one. That try passed the checks and used up the approval. */
export const earlierIntent = (
  call: Dispatch,
  { decoded }: Permitted
): Effect.Effect<AfterCommit | undefined, AppFailure> =>
  call.isRehearsal
    ? Effect.undefined
    : Effect.flatMap(findIntent(call), (intent) => {
        if (intent === undefined) return Effect.undefined
        tellCreated(call, intent)
        return Effect.as(recordStart(call), callOutside(call, decoded, intent))
      })
