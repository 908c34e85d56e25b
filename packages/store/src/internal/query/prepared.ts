import * as Context from "effect/Context"
import * as Effect from "effect/Effect"

/** Whether this fiber's statements are worth keeping prepared. The store's own pool heeds it, where that is safe. */
export const IsFrequent: Context.Reference<boolean> = Context.Reference("effect-spec-agents/IsFrequent", {
  defaultValue: () => false
})

/**
 * For the statements that every run sends. Each must name its columns, so that an additive migration leaves it valid,
 * and look up only by key, since one plan serves all values.
 */
export const frequent = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.provideService(effect, IsFrequent, true)
