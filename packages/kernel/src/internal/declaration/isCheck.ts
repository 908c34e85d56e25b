import * as Predicate from "effect/Predicate"

/** Whether a value is a permission check. Plain JavaScript can pass anything. */
export const isCheck = (value: unknown): boolean =>
  Predicate.hasProperty(value, "ask") && Predicate.isFunction(value.ask)
