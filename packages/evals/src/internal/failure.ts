import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { isSqlError } from "effect/sql/SqlError"
import { explain } from "#store"
import { EvalError } from "../EvalError.ts"

export const messageOf = (error: unknown): string =>
  isSqlError(error) ? explain(error) : error instanceof Error ? error.message || error.name : String(error)

/** Gives any failure or defect as an `EvalError` that begins with what could not be done. */
export const failingAs =
  (what: string) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, EvalError, R> =>
    Effect.catchCause(effect, (cause) =>
      Cause.hasInterruptsOnly(cause)
        ? Effect.interrupt
        : new EvalError({ message: `${what}: ${messageOf(Cause.squash(cause))}` })
    )

const emptyAtFirst =
  "A suite starts from an empty database. Make your tables in its setup, or give a .jsonl file's run --setup PATH."

/** The first cause of an unexpected error, without what an ORM or a driver has wrapped it in. */
export const rootOf = (error: unknown): string => {
  const chain = new Set([error])
  for (const link of chain) if (link instanceof Error && link.cause instanceof Error) chain.add(link.cause)
  const message = messageOf([...chain].at(-1))
  return /relation ".*" does not exist/.test(message) ? `${message}. ${emptyAtFirst}` : message
}
