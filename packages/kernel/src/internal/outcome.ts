import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"

/** What a stage may return: a value, or an Effect of one. */
export type Outcome<A, E = never, R = never> = Effect.Effect<A, E, R> | A

export const settle = <A, E, R>(outcome: Outcome<A, E, R>): Effect.Effect<A, E, R> => {
  if (Effect.isEffect(outcome)) return outcome as Effect.Effect<A, E, R>
  // Taken for a value, it would be a row that is always found.
  return Predicate.isPromiseLike(outcome)
    ? Effect.die(new TypeError("A stage of a spec gave a Promise; wrap it in Effect.promise."))
    : Effect.succeed(outcome)
}
