import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"

/** Work that a stage starts: an Effect, or the Promise of an `async` function. */
export type Work<A, E = never, R = never> = Effect.Effect<A, E, R> | PromiseLike<A>

/** What a stage may return: a value, or work that gives one. */
export type Outcome<A, E = never, R = never> = Effect.Effect<A, E, R> | PromiseLike<A> | A

/** Every answer of a check that does not wait is one of these two. */
export const [granted, denied]: readonly [Effect.Effect<boolean>, Effect.Effect<boolean>] = [
  Effect.succeed(true),
  Effect.succeed(false)
]

export const settle = <A, E, R>(outcome: Outcome<A, E, R>): Effect.Effect<A, E, R> => {
  if (Effect.isEffect(outcome)) return outcome as Effect.Effect<A, E, R>
  if (!Predicate.isPromiseLike(outcome)) return Effect.succeed(outcome)
  // Adopted at once, so that a rejection is handled even if the call is interrupted first.
  const promise = Promise.resolve(outcome as PromiseLike<A>)
  promise.catch(() => {})
  // What it throws is a failure. Dispatch makes a defect of any that the spec does not declare.
  return Effect.tryPromise({ try: () => promise, catch: (error) => error as E })
}
