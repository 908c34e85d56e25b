import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fnv1a from "effect/encoding/Fnv1a"
import type { Principal } from "./Principal.ts"

// What a cache must know to tell whether a result may be given again.

// Principals share these counters, so memory stays fixed. One's write then costs another a cache miss, and no more.
const writes = new Float64Array(4096)
const slotOf = ({ tenantId = "", id }: Principal) => (Fnv1a.hash32(`${tenantId}\0${id}`) >>> 0) % writes.length

/** A number that grows with each write of the principal in this process. */
export const writesOf = (principal: Principal): number => writes[slotOf(principal)]!

/** Counts a write when it ends, however it ends. Dispatch does this for every service spec. */
export const writing = <A, E, R>(principal: Principal, write: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.ensuring(
    write,
    Effect.sync(() => writes[slotOf(principal)]!++)
  )

/** Called when a read does what no cached copy could, such as asking a spec's permissions or a field's `visibleTo`. */
export const OnCheck: Context.Reference<() => void> = Context.Reference<() => void>("effect-spec-agents/OnCheck", {
  defaultValue: () => () => {}
})
