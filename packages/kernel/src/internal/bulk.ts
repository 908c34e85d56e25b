import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { ServiceValidationError } from "../Errors.ts"

// Kept beside the error, since a declared error's fields are the app's.
const items = new WeakMap<object, number>()

/** The index of the bulk item that an error came from. */
export const itemOf = (error: unknown): number | undefined => (Predicate.isObject(error) ? items.get(error) : undefined)

/** Marks the effect's failure as that of one item of a bulk call. */
export const atItem = <A, R>(effect: Effect.Effect<A, unknown, R>, index: number): Effect.Effect<A, unknown, R> =>
  Effect.mapError(effect, (error) => {
    if (error instanceof ServiceValidationError) {
      const issues = error.issues.map((issue) => ({ ...issue, path: ["items", index, ...issue.path] }))
      return new ServiceValidationError({ issues })
    }
    if (Predicate.isObject(error)) items.set(error, index)
    return error
  })
