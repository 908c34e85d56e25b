import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { isSqlError } from "effect/sql/SqlError"
import type { PreconditionFailed } from "../../Errors.ts"
import { securing } from "../sql/security.ts"
import type { Dispatch } from "./dispatch.ts"
import { type Failure, inDoubt, lostConnection, outcomeUnknown } from "./failures.ts"
import { asOuterCall, enclosed } from "./nesting.ts"

/** Under row security, gives a step that may query a transaction of its own, unless the call has one. */
export const querying = <A, E>(call: Dispatch, step: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  call.isAtomic ? step : securing(call.security, call.caller)(step)

/** Only the database's own answer says that a commit did not go through. */
const mayHaveCommitted = (cause: Cause.Cause<unknown>) =>
  !Cause.hasInterrupts(cause) && (lostConnection(cause) || !isSqlError(Cause.squash(cause)))

/** Runs part of a write in a transaction of its spec's `Transactor`. */
export const transact = <A, E>(
  { transactions, security, caller }: Pick<Dispatch, "transactions" | "security" | "caller">,
  body: Effect.Effect<A, E>
): Effect.Effect<A, E | PreconditionFailed> =>
  Effect.suspend(() => {
    let isCommitting = false
    const tried = Effect.onExit(body, (exit) => Effect.sync(() => (isCommitting = exit._tag === "Success")))
    const transacted = security ? securing({ ...security, transactions }, caller)(tried) : transactions.transact(tried)
    return Effect.catchCause(transacted, (cause) => {
      if (!isCommitting || !mayHaveCommitted(cause)) return Effect.failCause(cause)
      // The end of a savepoint commits nothing.
      return Effect.flatMap(
        transactions.isOpen ?? Effect.succeed(false),
        (isNested): Effect.Effect<never, E | PreconditionFailed> =>
          isNested ? Effect.failCause(cause) : inDoubt("The database did not confirm the call.", cause)
      )
    })
  })

/** A call that is about to do what no rollback undoes. `rest` does that, once the call's transaction has committed. */
export class AfterCommit {
  readonly rest: Effect.Effect<Schema.JsonObject, Failure>
  /** Whether some of it has begun already, so that the transaction must not be run again. */
  readonly hasBegun: boolean

  constructor(rest: Effect.Effect<Schema.JsonObject, Failure>, hasBegun: boolean = false) {
    this.rest = rest
    this.hasBegun = hasBegun
  }
}

/** The output of some steps, once all that they left for after the commit is done. */
export const finished = (ended: Schema.JsonObject | AfterCommit): Effect.Effect<Schema.JsonObject, Failure> =>
  ended instanceof AfterCommit ? ended.rest : Effect.succeed(ended)

/** Runs a transaction again only while nothing has begun outside it. Any failure after that leaves the outcome unknown. */
export const untilBegun = <A>(
  run: (body: Effect.Effect<A, Failure>) => Effect.Effect<A, Failure>,
  body: Effect.Effect<A, Failure>,
  isInDoubt: (cause?: Cause.Cause<Failure>) => boolean
): Effect.Effect<A, Failure> => {
  const why = "The call failed after its service had begun."
  let isFirstTry = true
  const once = Effect.suspend(() => {
    const mayRun = isFirstTry || !isInDoubt()
    isFirstTry = false
    return mayRun ? body : Effect.fail(outcomeUnknown(why))
  })
  return Effect.catchCause(run(once), (cause) => (isInDoubt(cause) ? inDoubt(why, cause) : Effect.failCause(cause)))
}

/** Has the host store, in the transaction under way, that the call has started. */
export const recordStart = ({ hooks, transactions }: Dispatch): Effect.Effect<void> =>
  hooks.onStart?.(transactions.connection) ?? Effect.void

/** Runs a call's steps in its transaction, if it has one, and then whatever they left until after the commit. */
export const atomically = (
  call: Dispatch,
  steps: Effect.Effect<Schema.JsonObject | AfterCommit, Failure>
): Effect.Effect<Schema.JsonObject, Failure> => {
  if (!call.isAtomic) return Effect.flatMap(steps, finished)
  if (call.draft.kind !== "service") return Effect.flatMap(securing(call.security, call.caller)(steps), finished)
  return Effect.suspend(() => {
    let hasBegun = false
    const body = Effect.tap(enclosed(call.transactions, asOuterCall(call.caller.call.idempotencyKey, steps)), (ended) =>
      Effect.sync(() => (hasBegun = ended instanceof AfterCommit && ended.hasBegun))
    )
    return Effect.flatMap(
      untilBegun(
        (body) => transact(call, body),
        body,
        () => hasBegun
      ),
      finished
    )
  })
}
