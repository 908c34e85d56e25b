import type { TransactionConnection } from "effect/sql/SqlClient"
import type { Connection } from "effect/sql/SqlConnection"
import { heedingLoginRole } from "./loginRole.ts"
import { underOwnSettings } from "./ownSettings.ts"

const wrapped = new WeakSet<Connection>()

/**
 * Keeps each statement of a transaction to its own fiber's role and settings. It is changed in place, since Effect
 * knows by its identity whether it has ended, and what is to run after it.
 */
export const secureConnection = (transaction: TransactionConnection.Service): void => {
  const [connection] = transaction
  if (wrapped.has(connection)) return
  const checked = underOwnSettings(connection)
  const wrapper: Connection = Object.assign(Object.create(connection), checked, heedingLoginRole(connection, checked))
  wrapped.add(wrapper)
  Object.assign(transaction, [wrapper])
}
