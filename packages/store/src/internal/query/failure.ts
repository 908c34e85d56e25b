import * as Predicate from "effect/Predicate"
import { StoreError } from "effect-spec-agents/agent"

/** The innermost message of an error, which is the database's or the system's own. */
export const explain = (error: unknown): string => {
  if (error instanceof AggregateError) return error.errors.map(explain).join(", ")
  const inner = Predicate.hasProperty(error, "cause") && error.cause ? explain(error.cause) : ""
  return inner || String(Predicate.hasProperty(error, "message") ? error.message : error)
}

/** Keeps the `SqlError` as the cause, where a `Transactor` looks for a collision that is worth another try. */
export const queryFailed = (cause: unknown): StoreError =>
  new StoreError({ message: `A query of the store failed: ${explain(cause)}`, cause })

export const noSqlStore = "The app has no SQL store. Give its layer one, such as Store.layerConfig()."
