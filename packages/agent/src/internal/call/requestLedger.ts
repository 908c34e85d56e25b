import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { Principal } from "effect-spec-agents"
import type { Write } from "#kernel"
import type { Repositories } from "../../records/Repositories.ts"
import type { Scoped } from "../../records/Scoped.ts"
import { leaseMillis } from "../run/journal.ts"
import type { CallState, Ledger } from "./gate.ts"
import { newKey } from "./keys.ts"
import type { Trail } from "./trail.ts"

/**
 * The records of one try at a call outside a run. Its key is claimed at the gate. In the write's transaction, a repeat
 * then waits for that. Anywhere else the claim is a lease, which a repeat polls.
 */
export interface RequestLedger extends Ledger<Schema.JsonObject> {
  readonly holdsLease: () => boolean
  readonly renewLease: Effect.Effect<never>
  /** Ends the lease, once the try is over. */
  readonly close: (state: CallState<Schema.JsonObject>, keepsKey: boolean) => Effect.Effect<void>
}

/** Keys and approvals are stored per user, and only a mount asks for them. Any other call is only audited. */
export const keepsApprovals = ({ mounted, principal }: Write): boolean =>
  mounted !== undefined && Principal.isSignedIn(principal)

/** With `isResumed`, the call takes over the key of a request that was broken off. */
export const makeRequestLedger = (
  store: Repositories,
  write: Write,
  trail: Trail,
  isResumed: boolean
): RequestLedger => {
  const { keys, approvals, audit, connection } = store
  const key = write.mounted?.key
  let holdsLease = isResumed
  const asCaller = <A>(operation: Scoped<A>) =>
    Effect.orDie(Effect.provideService(operation, Principal, write.principal))
  const onLease = (change: (key: string) => Scoped<void>) =>
    Effect.suspend(() =>
      key && holdsLease ? Effect.ignoreCause(asCaller(change(key.key)), { log: true }) : Effect.void
    )

  return {
    connection,
    asksOwner: false,
    approvals: Effect.suspend(() =>
      keepsApprovals(write) ? asCaller(approvals.usable(write.definition.name)) : Effect.succeed([])
    ),
    claim: Effect.fnUntraced(function* (approval, isShared) {
      // A transaction that is tried again has given back whatever it claimed.
      if (isShared) holdsLease = isResumed
      if (key && !holdsLease) {
        if (!(yield* keys.claim(yield* newKey(key)))) return false
        holdsLease = !isShared
      }
      return !approval || (yield* approvals.use(approval.id))
    }, asCaller),
    start: Effect.sync(() => void (holdsLease = key !== undefined)),
    finish: Effect.fnUntraced(function* (answer) {
      if (key) yield* keys.update(key.key, { answer })
      yield* Effect.forEach(trail.close("ok"), audit.append)
    }, asCaller),
    holdsLease: () => holdsLease,
    renewLease: Clock.currentTimeMillis.pipe(
      Effect.flatMap((now) => onLease((key) => keys.update(key, { leaseUntil: now + leaseMillis }))),
      Effect.delay(leaseMillis / 3),
      Effect.forever
    ),
    close: (state, keepsKey) => {
      if (state._tag === "Done")
        return state.isStored ? Effect.void : onLease((key) => keys.update(key, { answer: state.result }))
      if (!keepsKey) return onLease(keys.release)
      // The claim may have rolled back under a service that had begun.
      const claimAgain = Effect.suspend(() =>
        state._tag === "InDoubt" ? Effect.flatMap(newKey(key!), keys.claim) : Effect.void
      )
      return onLease((key) => Effect.andThen(claimAgain, keys.update(key, { leaseUntil: 0 })))
    }
  }
}
