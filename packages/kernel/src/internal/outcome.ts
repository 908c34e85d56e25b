import * as Effect from "effect/Effect"

/** What a stage may return: a value, or an Effect of one. */
export type Outcome<A, E = never, R = never> = Effect.Effect<A, E, R> | A

export const settle = <A, E, R>(outcome: Outcome<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.isEffect(outcome) ? (outcome as Effect.Effect<A, E, R>) : Effect.succeed(outcome)
