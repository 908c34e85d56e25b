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

// Effect's own guards serve every caller in the process, which makes them several times slower than these two.
interface Probe {
  readonly "~effect/Effect"?: unknown
  readonly then?: unknown
}

const isWork = (outcome: unknown): boolean =>
  Predicate.isObjectKeyword(outcome) &&
  ((outcome as Probe)["~effect/Effect" satisfies Effect.TypeId] !== undefined ||
    typeof (outcome as Probe).then === "function")

const successPrototype: unknown = Object.getPrototypeOf(Exit.void)

/** Whether an Effect has its value already. */
export const isReady = <A, E, R>(effect: Effect.Effect<A, E, R>): effect is Exit.Success<A> =>
  Object.getPrototypeOf(effect) === successPrototype

type AnyEffect = Effect.Effect<unknown, unknown, unknown>
type Later<B, E, R> = Effect.Effect<
  Exclude<B, AnyEffect> | Effect.Success<B>,
  E | Effect.Error<B>,
  R | Effect.Services<B>
>

/** Goes on at once if the value is there, and else gives an Effect that goes on later. */
export const after = <A, E, R, B>(outcome: Outcome<A, E, R>, next: (value: A) => B): B | Later<B, E, R> => {
  if (!isWork(outcome)) return next(outcome as A)
  const effect = outcome as Effect.Effect<A, E, R>
  return isReady(effect) ? next(effect.value) : (afterWaiting(outcome, next) as Later<B, E, R>)
}

const afterWaiting = <A, E, R>(work: Outcome<A, E, R>, next: (value: A) => unknown): AnyEffect =>
  Effect.flatMap(settle(work), (value) => settle(next(value)))

/** Whether any item gets the `wanted` answer. They are asked in turn, and none after that one. */
export const anyAnswers = <A, E, R>(
  wanted: boolean,
  items: ReadonlyArray<A>,
  ask: (item: A) => Soon<boolean, E, R>,
  from: number = 0
): Soon<boolean, E, R> => {
  for (let index = from; index < items.length; index++) {
    const answer = ask(items[index]!)
    if (typeof answer !== "boolean") return anyAnswersLater(wanted, items, ask, index, answer)
    if (answer === wanted) return true
  }
  return false
}

// Apart from the loop, where a closure over `index` would cost an allocation for each item.
const anyAnswersLater = <A, E, R>(
  wanted: boolean,
  items: ReadonlyArray<A>,
  ask: (item: A) => Soon<boolean, E, R>,
  index: number,
  answer: Effect.Effect<boolean, E, R>
): Effect.Effect<boolean, E, R> =>
  Effect.flatMap(answer, (given) => settle((given === true) === wanted || anyAnswers(wanted, items, ask, index + 1)))

/** Maps items in turn, at once for as long as none has to wait. */
export const mapInTurn = <A, B, E, R>(
  items: ReadonlyArray<A>,
  map: (item: A) => Outcome<B, E, R>
): Effect.Effect<ReadonlyArray<B>, E, R> => {
  const ready: Array<B> = []
  for (const item of items) {
    const outcome = map(item)
    if (isWork(outcome)) {
      const others = Effect.forEach(items.slice(ready.length + 1), (other) => settle(map(other)))
      return Effect.zipWith(settle(outcome), others, (value, values) => [...ready, value, ...values])
    }
    ready.push(outcome as B)
  }
  return Effect.succeed(ready)
}
