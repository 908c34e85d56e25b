import * as Predicate from "effect/Predicate"

/** Whether an object is mere data. Query-string parsers give one no prototype, and another realm gives it its own. */
export const isPlain = (value: unknown): value is Record<string, unknown> =>
  Predicate.isObject(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value) === null
