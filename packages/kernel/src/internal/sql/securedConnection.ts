import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { SqlClient, type TransactionConnection } from "effect/sql/SqlClient"
import type { Connection } from "effect/sql/SqlConnection"
import { heedingLoginRole } from "./loginRole.ts"
import { checked, underOwnSettings } from "./ownSettings.ts"
import type { Statement } from "./security.ts"

const wrapped = new WeakSet<Connection>()

/**
 * Keeps each statement of a transaction to its own fiber's role and settings. It is changed in place, since Effect
 * knows by its identity whether it has ended, and what is to run after it.
 */
export const secureConnection = (transaction: TransactionConnection.Service): void => {
  const [connection] = transaction
  if (wrapped.has(connection)) return
  const own = underOwnSettings(connection)
  const wrapper: Connection = Object.assign(Object.create(connection), own, heedingLoginRole(connection, own))
  wrapped.add(wrapper)
  Object.assign(transaction, [wrapper])
}

/** Checks the settings for a query that uses such a transaction without its statements. */
export const checkedIfSecured = <A, E, R>(
  statement: Statement,
  query: Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> =>
  Effect.withFiber(({ context }) => {
    const sql = Context.getOrUndefined(context, SqlClient)
    const transaction = sql && Context.getOrUndefined(context, sql.transactionService)
    return transaction && wrapped.has(transaction[0]) ? checked([statement], query) : query
  })
