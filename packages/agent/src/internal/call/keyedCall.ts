import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Schema from "effect/Schema"
import {
  type CurrentPrincipal,
  type DispatchHost,
  type JournalledCall,
  NotPermitted,
  PreconditionFailed,
  type RequestKey
} from "effect-spec-agents"
import type { Repositories } from "../../records/Repositories.ts"
import { leaseMillis } from "../run/journal.ts"
import { newKey, requireSameRequest } from "./keys.ts"

export type Answer = Effect.Effect<Schema.JsonObject, unknown, CurrentPrincipal>

/** Hooks that may ask the store. */
export interface Hooks extends Pick<DispatchHost<Schema.JsonObject>, "answer" | "onChanges" | "isRehearsed"> {
  readonly gate: (
    request: Parameters<NonNullable<DispatchHost<never>["gate"]>>[0]
  ) => Effect.Effect<boolean, unknown, CurrentPrincipal>
  readonly beforeCommit?: (output: Schema.JsonObject) => Answer
}

export type Dispatch = (hooks: Hooks) => Answer

/** Whether what the hooks store commits and rolls back with the call's own write. */
export const sharesConnection = ({ connection }: Repositories, { dispatcher }: JournalledCall): boolean =>
  connection !== undefined && connection === dispatcher.connection

const pollInterval = "50 millis"

const outcomeUnknown = () =>
  new PreconditionFailed({
    status: 409,
    code: "outcome_unknown",
    message:
      "The first call with this Idempotency-Key was broken off. It may or may not have taken effect. Check before you repeat it with a new key."
  })

/** A repeat must still be permitted the operation. Its row is not asked about: the first call may have given that away. */
const replay = (dispatch: Dispatch, answer: Schema.JsonObject): Answer =>
  Effect.catchCause(dispatch({ gate: () => Effect.succeed(false), answer: Effect.succeed(answer) }), (cause) => {
    const message = "The first call with this Idempotency-Key succeeded, but you may no longer see its answer."
    const isBarred = !Cause.hasDies(cause) && Cause.squash(cause) instanceof NotPermitted
    return isBarred ? Effect.fail(new NotPermitted({ message })) : Effect.failCause(cause)
  })

/**
 * Makes a call once for its key. The key is claimed at the gate. On the store's connection that is inside the write's
 * transaction, which a repeat then waits for. Elsewhere the claim is a lease, which a repeat polls.
 */
export const keyedCall = (store: Repositories, call: JournalledCall, key: RequestKey, dispatch: Dispatch): Answer => {
  const { keys } = store
  const shared = sharesConnection(store, call)
  const { callsOutside, idempotent } = call.spec.definition
  const keep = (answer: Schema.JsonObject) => keys.update(key.key, { answer })

  /** The answer, or nothing if another call came first with the key. */
  const attempt = Effect.gen(function* () {
    let [claimed, lost] = [false, false]
    const gate = Effect.fnUntraced(function* () {
      if (shared || !claimed) claimed = yield* keys.claim(yield* newKey(key))
      lost = !claimed
      return claimed
    })
    // The key of a call to the outside stays with its intent, and a repeat need not wait to complete that.
    const letGo = Effect.suspend(() =>
      claimed
        ? Effect.ignore(shared ? keys.update(key.key, { leaseUntil: 0 }) : keys.release(key.key), { log: true })
        : Effect.void
    )
    const renew = Clock.currentTimeMillis.pipe(
      Effect.flatMap((now) => (claimed ? keys.update(key.key, { leaseUntil: now + leaseMillis }) : Effect.void)),
      Effect.catch((error) => Effect.logWarning("An idempotency key's lease could not be renewed", error)),
      Effect.delay(leaseMillis / 3),
      Effect.forever
    )
    // Nothing undoes half of such a call, so it goes on to its end when its caller leaves.
    const leased = Effect.acquireUseRelease(
      Effect.forkChild(renew),
      () =>
        Effect.uninterruptible(
          dispatch({ gate }).pipe(
            Effect.onError(() => letGo),
            Effect.tap((answer) => Effect.ignore(keep(answer), { log: true }))
          )
        ),
      Fiber.interrupt
    )
    const exit = yield* Effect.exit(
      shared
        ? Effect.onError(dispatch({ gate, beforeCommit: (answer) => Effect.as(keep(answer), answer) }), () =>
            callsOutside ? letGo : Effect.void
          )
        : leased
    )
    if (Exit.isSuccess(exit)) return exit.value
    if (callsOutside && claimed) return yield* exit
    // A repeat may fail before its gate, on what the first call has just written.
    return lost || (yield* keys.get(key.key)) ? undefined : yield* exit
  })

  return Effect.gen(function* () {
    while (true) {
      const kept = yield* keys.get(key.key)
      if (!kept) {
        const answer = yield* attempt
        if (answer) return answer
      } else if (kept.answer) {
        yield* requireSameRequest(kept, key)
        return yield* replay(dispatch, kept.answer)
      } else if (kept.leaseUntil > (yield* Clock.currentTimeMillis)) {
        yield* Effect.sleep(pollInterval)
      } else {
        yield* requireSameRequest(kept, key)
        if (callsOutside) {
          const completed = dispatch({ gate: () => Effect.succeed(true) })
          return yield* Effect.tap(completed, (answer) => Effect.ignore(keep(answer), { log: true }))
        }
        yield* idempotent ? keys.release(key.key) : outcomeUnknown()
      }
    }
  })
}
