import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { isSqlError } from "effect/sql/SqlError"
import type { PreconditionFailed } from "../../Errors.ts"
import { securing } from "../sql/security.ts"
import type { Dispatch } from "./dispatch.ts"
import { type Failure, inDoubt, lostConnection } from "./failures.ts"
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
export class Started {
  readonly rest: Effect.Effect<Schema.JsonObject, Failure>

  constructor(rest: Effect.Effect<Schema.JsonObject, Failure>) {
    this.rest = rest
  }
}

/** Has the host store, in the transaction under way, that the call has started. */
export const recordStart = ({ hooks, transactions }: Dispatch): Effect.Effect<void> =>
  hooks.onStart?.(transactions.connection) ?? Effect.void

/** Runs a call's steps in its transaction, if it has one, and then whatever they left until after the commit. */
export const atomically = (
  call: Dispatch,
  steps: Effect.Effect<Schema.JsonObject | Started, Failure>
): Effect.Effect<Schema.JsonObject, Failure> => {
  const committed = !call.isAtomic
    ? steps
    : call.draft.kind === "service"
      ? transact(call, enclosed(call.transactions, asOuterCall(call.caller.call.idempotencyKey, steps)))
      : securing(call.security, call.caller)(steps)
  return Effect.flatMap(committed, (ended) => (ended instanceof Started ? ended.rest : Effect.succeed(ended)))
}
