import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"

const done = {
  done: true,
  code: "no_result",
  message: "The call succeeded; do not repeat it. Its result could not be shown."
}

/** A write that has happened is reported as done, even if its result cannot be made into JSON. */
export const orDone = <R>(
  name: string,
  encoded: Effect.Effect<Schema.Json, never, R>
): Effect.Effect<Schema.Json, never, R> =>
  Effect.catchDefect(encoded, (defect) =>
    Effect.as(Effect.logError(`${name}: the handler succeeded, but its result cannot be encoded.`, defect), done)
  )
