import * as Predicate from "effect/Predicate"
import { ServiceValidationError } from "../../Errors.ts"

// Kept beside the error, since a declared error's fields are the app's.
const items = new WeakMap<object, number>()

/** The index of the bulk item that an error came from. */
export const itemOf = (error: unknown): number | undefined => (Predicate.isObject(error) ? items.get(error) : undefined)

/** The error, as that of one item of a bulk call. */
export const ofItem = <E extends Error>(error: E, index: number): E | ServiceValidationError => {
  if (error instanceof ServiceValidationError) {
    const issues = error.issues.map((issue) => ({ ...issue, path: ["items", index, ...issue.path] }))
    return new ServiceValidationError({ issues })
  }
  // An app may fail many calls with one error value, so the index goes on a copy.
  const copy: E = Object.create(Object.getPrototypeOf(error), {
    ...Object.getOwnPropertyDescriptors(error),
    stack: { value: error.stack, writable: true, configurable: true }
  })
  items.set(copy, index)
  return copy
}

/** Lets a copy of an error keep its item. */
export const copyItem = (error: object, copy: object): void => {
  if (items.has(error)) items.set(copy, items.get(error)!)
}
