import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"

/** Work that a stage starts: an Effect, or the Promise of an `async` function. */
export type Work<A, E = never, R = never> = Effect.Effect<A, E, R> | PromiseLike<A>

/** What a stage may return: a value, or work that gives one. */
export type Outcome<A, E = never, R = never> = Effect.Effect<A, E, R> | PromiseLike<A> | A

/** A value that is there already, or an Effect that gives it. */
export type Soon<A, E = never, R = never> = Effect.Effect<A, E, R> | A

export const settle = <A, E, R>(outcome: Outcome<A, E, R>): Effect.Effect<A, E, R> => {
  if (Effect.isEffect(outcome)) return outcome as Effect.Effect<A, E, R>
  if (!Predicate.isPromiseLike(outcome)) return Effect.succeed(outcome)
  // Adopted at once, so that a rejection is handled even if the call is interrupted first.
  const promise = Promise.resolve(outcome as PromiseLike<A>)
  promise.catch(() => {})
  // What it throws is a failure. Dispatch makes a defect of any that the spec does not declare.
  return Effect.tryPromise({ try: () => promise, catch: (error) => error as E })
}

// Effect's own guards serve every caller in the process, which makes them several times slower than this one.
const isWork = (outcome: unknown): boolean => {
  const probe = outcome as { readonly [Effect.TypeId]?: unknown; readonly then?: unknown } | null | undefined
  return probe?.[Effect.TypeId] !== undefined || typeof probe?.then === "function"
}

/** Whether an Effect has its value already. */
export const isReady = <A, E, R>(effect: Effect.Effect<A, E, R>): effect is Exit.Success<A> =>
  (effect as Exit.Exit<A, E>)._tag === "Success" && Exit.isExit(effect)

/** Goes on at once if the value is there, and else gives an Effect that goes on later. */
export const after = <A, E, R, B>(
  outcome: Outcome<A, E, R>,
  next: (value: A) => B
):
  | B
  | Effect.Effect<
      Exclude<B, Effect.Effect<unknown, unknown, unknown>> | Effect.Success<B>,
      E | Effect.Error<B>,
      R | Effect.Services<B>
    > => {
  if (!isWork(outcome)) return next(outcome as A)
  const effect = outcome as Effect.Effect<A, E, R>
  return isReady(effect)
    ? next(effect.value)
    : (Effect.flatMap(settle(outcome), (value) => settle(next(value))) as never)
}

/** Whether any item gets the `wanted` answer. They are asked in turn, and none after that one. */
export const anyAnswers = <A, E, R>(
  wanted: boolean,
  items: ReadonlyArray<A>,
  ask: (item: A) => Soon<boolean, E, R>,
  from: number = 0
): Soon<boolean, E, R> => {
  for (let index = from; index < items.length; index++) {
    const answer = ask(items[index]!)
    if (answer === wanted) return true
    if (typeof answer === "boolean") continue
    return Effect.flatMap(answer, (later) => settle(later === wanted || anyAnswers(wanted, items, ask, index + 1)))
  }
  return false
}
