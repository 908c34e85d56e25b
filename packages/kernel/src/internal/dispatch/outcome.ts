import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"

/** Work that an app's function starts: an Effect, or the Promise of an `async` function. */
export type Work<A, E = never, R = never> = Effect.Effect<A, E, R> | PromiseLike<A>

/** What an app's function may return: a value, or work that gives one. */
export type Outcome<A, E = never, R = never> = Effect.Effect<A, E, R> | PromiseLike<A> | A

/** An outcome as an Effect. What a Promise rejects with is its failure. */
export const settle = <A, E, R>(outcome: Outcome<A, E, R>): Effect.Effect<A, E, R> => {
  if (Effect.isEffect(outcome)) return outcome as Effect.Effect<A, E, R>
  if (!Predicate.isPromiseLike(outcome)) return Effect.succeed(outcome)
  // Adopted at once, so that a rejection is handled even if the call is interrupted first.
  const promise = Promise.resolve(outcome as PromiseLike<A>)
  promise.catch(() => {})
  return Effect.tryPromise({ try: () => promise, catch: (error) => error as E })
}

/**
 * Calls an app's function. What it throws is a failure, whether it is `async` or not. Dispatch makes a defect of any
 * failure that the spec does not declare.
 */
export const attempt = <A, E = never, R = never>(run: () => Outcome<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.suspend(() => {
    try {
      return settle(run())
    } catch (error) {
      return Effect.fail(error as E)
    }
  })

/** Calls an app's function outside dispatch. Whatever it throws or rejects with is a defect, unless it is an `Expected`. */
export const invoke = <A, R = never, E = never>(
  run: () => Outcome<A, NoInfer<E>, R>,
  Expected?: abstract new (...args: never) => E
): Effect.Effect<A, E, R> =>
  Effect.catch(attempt(run), (error) =>
    Expected && error instanceof Expected ? Effect.fail(error) : Effect.die(error)
  )

/** A setting that is a value, an Effect, or a function that gives one of them or a Promise. */
export const settingOf = <A, R, Args extends ReadonlyArray<unknown>>(
  given: A | Effect.Effect<A, never, R> | ((...args: Args) => Outcome<A, never, R>),
  ...args: Args
): Effect.Effect<A, never, R> =>
  // A service's class is both a function and an Effect.
  invoke(
    () => (Predicate.isFunction(given) && !Effect.isEffect(given) ? given(...args) : given) as Outcome<A, never, R>
  )
