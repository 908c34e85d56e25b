import * as Effect from "effect/Effect"
import { type Fiber, getCurrent } from "effect/Fiber"
import type { Connection } from "effect/sql/SqlConnection"
import { type Around, Secured } from "./security.ts"

// A nested dispatch sets its principal's settings for the whole connection, so a query beside it would see that
// principal's rows. Such a query is refused. To make it wait could deadlock, if the dispatch awaits its result.

/** What opens and closes a nested dispatch, and reads no rows. */
const control = /^(savepoint|release|rollback)\b|^select 1$/i

const requireOwnSettings = (fiber: Fiber<unknown, unknown>): void => {
  const secured = fiber.getRef(Secured)
  if (!secured || secured.settings.of.principal === secured.caller.principal) return
  throw new Error(
    `${secured.caller.call.action}: a query ran beside ${secured.settings.of.call.action}, which has another principal's row security; run them one after the other.`
  )
}

const check = Effect.withFiberSucceed(requireOwnSettings)

/** The settings may change while a statement waits for the connection, so they are checked as it ends too. */
export const checked: Around = (statement) => Effect.andThen(check, Effect.tap(statement, check))

const checking =
  <Rest extends Array<unknown>, A, E>(execute: (text: string, ...rest: Rest) => Effect.Effect<A, E>) =>
  (text: string, ...rest: Rest) =>
    control.test(text) ? execute(text, ...rest) : checked(execute(text, ...rest))

/** The connection's ways to query, each of which dies unless the settings are those of its fiber's principal. */
export const underOwnSettings = (connection: Connection): Connection => ({
  execute: checking(connection.execute.bind(connection)),
  executeRaw: checking(connection.executeRaw.bind(connection)),
  executeValues: checking(connection.executeValues.bind(connection)),
  executeValuesUnprepared: checking(connection.executeValuesUnprepared.bind(connection)),
  executeUnprepared: checking(connection.executeUnprepared.bind(connection)),
  // Checked as it opens, without `effect/Stream`, which would slow the kernel's import. It then has the connection.
  executeStream: (...args) => (requireOwnSettings(getCurrent()!), connection.executeStream(...args)),
  ...(connection.executeBatch && { executeBatch: (statements) => checked(connection.executeBatch!(statements)) })
})
