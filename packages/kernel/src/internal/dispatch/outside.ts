import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { CallContext, type Caller, CurrentOrigin } from "../../CallContext.ts"
import { digestOf } from "../../CallJournal.ts"
import { DeclarationError, NotFound, PreconditionFailed } from "../../Errors.ts"
import { toJsonValue } from "../../JsonValue.ts"
import { isExpected } from "../../Refusal.ts"
import type { Transactions } from "../../Transactor.ts"
import { type Call, type Parts, transacted } from "./call.ts"
import * as Checks from "./checks.ts"
import type { Draft } from "../declaration/draft.ts"
import { settle } from "./outcome.ts"
import type { Around } from "../sql/security.ts"
import { inOrder, later, type Stage, type Task } from "./stage.ts"

const outcomeUnknown = () =>
  new PreconditionFailed({
    status: 409,
    code: "outcome_unknown",
    message:
      "The call was recorded, but not completed. It may or may not have taken effect. A repeat under the same idempotency key completes it; a new call could do it twice."
  })

const refusedEarlier = () =>
  new PreconditionFailed({ status: 409, code: "refused", message: "This call was refused, and took no effect." })

/**
 * Runs a call under the key of its intent. Nested calls inherit one key and direct callers choose theirs, so the key
 * is tied to the caller and the request: nobody can take up another's intent.
 */
export const underIntentKey = ({ name, outside }: Draft, stage: Stage<Call>): Stage<Call> =>
  outside
    ? Effect.fnUntraced(function* (call) {
        const { principal, call: given } = call.caller
        const request = toJsonValue(call.raw ?? {})
        const idempotencyKey = yield* digestOf(
          principal.tenantId ?? "",
          principal.id,
          name,
          given.idempotencyKey,
          request
        )
        call.caller = { principal, call: { ...given, idempotencyKey } }
        return yield* later(stage, call).pipe(
          Effect.provideService(CallContext, call.caller.call),
          Effect.provideService(CurrentOrigin, call.caller.call)
        )
      })
    : stage

export const requireNoTransaction = ({ name }: Draft, { connection, isOpen }: Transactions): Task<void> => {
  const refuse = (problem: string) => Effect.die(new DeclarationError(name, problem))
  if (connection === undefined) return Effect.void
  if (!isOpen) return refuse("it calls outside, and its Transactor cannot tell if a transaction is open; add isOpen.")
  return Effect.flatMap(isOpen, (open) =>
    open
      ? refuse("it calls outside, which no transaction can roll back; dispatch it after the open one has ended.")
      : Effect.void
  )
}

export const findIntent = ({ outside }: Draft, caller: Caller): Task<unknown> =>
  Effect.suspend(() => Checks.maybe(outside!.find(caller.call.idempotencyKey, caller)))

/** The intent, which must be there. */
export const storedIntent = (draft: Draft, caller: Caller): Task<unknown> =>
  Effect.filterOrElse(
    findIntent(draft, caller),
    (intent) => intent !== undefined,
    () => Effect.die(new DeclarationError(draft.name, "find gave no intent; store it under call.idempotencyKey."))
  )

/** Takes a committed intent to its end. `finish` runs in the transaction that settles it. */
export const complete: <A>(
  draft: Draft,
  caller: Caller,
  transact: Around,
  intent: unknown,
  finish: (settled: unknown) => Task<A>
) => Task<A> = Effect.fnUntraced(function* (draft, caller, transact, intent, finish) {
  const { name, errors = [] } = draft
  const outside = draft.outside!
  if (intent === undefined) return yield* new NotFound()
  if (outside.state(intent) === "refused") return yield* refusedEarlier()
  if (outside.state(intent) === "settled") return yield* transact(finish(intent))

  const inDoubt = (cause: Cause.Cause<unknown>) =>
    Effect.andThen(Effect.logError(`The outside call of "${name}" is still pending`, cause), outcomeUnknown())

  // A repeat or a job may have got here first.
  const conclude = Effect.fnUntraced(function* (state: string, write: (intent: unknown) => unknown) {
    const current = yield* storedIntent(draft, caller)
    const concluded =
      outside.state(current) === "pending"
        ? yield* Effect.andThen(settle(write(current)) as Task<unknown>, storedIntent(draft, caller))
        : current
    if (outside.state(concluded) === state) return concluded
    return yield* Effect.die(new DeclarationError(name, `the intent should now be ${state}; have state say so.`))
  })

  const exit = yield* Effect.exit(Effect.suspend(() => settle(outside.call(intent, caller))))
  if (Exit.isSuccess(exit)) {
    const settled = conclude("settled", (current) => outside.settle(current, exit.value, caller))
    return yield* Effect.catchCause(transact(Effect.flatMap(settled, finish)), inDoubt)
  }
  const isDefinite = exit.cause.reasons.every(
    (reason) => Cause.isFailReason(reason) && isExpected(reason.error, errors)
  )
  if (!isDefinite) return yield* inDoubt(exit.cause)
  const refused = conclude("refused", (current) => outside.refused(current, Cause.squash(exit.cause), caller))
  yield* Effect.catchCause(transact(refused), inDoubt)
  return yield* Effect.failCause(exit.cause)
})

/** Commits an intent, unless an earlier try has: that one passed the checks and used up the approval. */
export const callOutside: (draft: Draft, transactions: Transactions, call: Call, parts: Parts) => Task<unknown> =
  Effect.fnUntraced(function* (draft, transactions, call, { authorize, work, present, beforeCommit }) {
    yield* requireNoTransaction(draft, transactions)
    const transact: Around = (effect) => transacted(call, transactions, effect)
    const intend = Effect.gen(function* () {
      yield* later(authorize, call)
      return (yield* findIntent(draft, call.caller)) ?? (yield* Effect.map(later(work, call), () => call.rows[0]))
    })
    const intent = yield* Effect.uninterruptibleMask((restore) =>
      Effect.tap(transact(restore(intend)), call.options.onIntent ?? Effect.void)
    )
    return yield* complete(draft, call.caller, transact, intent, (row) =>
      later(
        inOrder<Call>(() => void (call.rows = [row]), present, beforeCommit),
        call
      )
    )
  })
