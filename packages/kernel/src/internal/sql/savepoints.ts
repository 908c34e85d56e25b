import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { SqlClient, TransactionConnection } from "effect/sql/SqlClient"
import type { Connection } from "effect/sql/SqlConnection"
import type { SqlError } from "effect/sql/SqlError"
import { CurrentTransformer } from "effect/sql/Statement"

// A savepoint takes back all that its connection did meanwhile, a query of the transaction around it too. To make such
// a query wait could deadlock, if the savepoint awaits its result. So that transaction is aborted as well.

interface Savepoint {
  /** The depth of the transaction around it. */
  readonly within: number
  hasStray: boolean
}

const open = new WeakMap<Connection, Set<Savepoint>>()

const lost = "A query ran beside a savepoint that failed, and was rolled back with it; run them one after the other."

const abort = (sql: SqlClient) =>
  Effect.andThen(Effect.logWarning(lost), Effect.ignore(sql.unsafe(`do $$ begin raise '${lost}'; end $$`)))

const inSavepoint = <A, E, R>(
  sql: SqlClient,
  [connection, within]: TransactionConnection.Service,
  effect: Effect.Effect<A, E, R>
) => {
  const [own, all] = [{ within, hasStray: false }, open.get(connection) ?? new Set<Savepoint>()]
  return Effect.acquireUseRelease(
    Effect.sync(() => open.set(connection, all.add(own))),
    () => Effect.onError(sql.withTransaction(effect), () => (own.hasStray ? abort(sql) : Effect.void)),
    () => Effect.sync(() => all.delete(own))
  )
}

/** Reads lose nothing, and often run beside nested calls, as the permission checks of other calls do. */
const isRead = (text: string) => /^\s*select\b/i.test(text)

/** Tells the open savepoints that a query runs beside them. */
const tell = (sql: SqlClient, text: () => string) =>
  Effect.map(Effect.serviceOption(sql.transactionService), (own) => {
    if (Option.isNone(own)) return
    const [connection, depth] = own.value
    for (const savepoint of open.get(connection) ?? [])
      savepoint.hasStray ||= depth <= savepoint.within && !isRead(text())
  })

const telling = <A, E, R>(sql: SqlClient, effect: Effect.Effect<A, E, R>) =>
  Effect.updateService(
    effect,
    CurrentTransformer,
    (next) =>
      (statement, ...rest) =>
        Effect.andThen(
          tell(sql, () => statement.compile()[0]),
          next?.(statement, ...rest) ?? Effect.succeed(statement)
        )
  )

/** A transaction, or a savepoint of the open one, that succeeds only if all its writes stand. */
export const withTransaction = <A, E, R>(
  sql: SqlClient,
  effect: Effect.Effect<A, E, R>
): Effect.Effect<A, E | SqlError, R> => {
  const told = telling(sql, effect)
  // PGlite reports success for a transaction that a caught error aborted. One more statement shows it.
  const checked = sql.driver === "pglite" ? Effect.tap(told, sql`select 1`) : told
  return Effect.flatMap(Effect.serviceOption(sql.transactionService), (outer) =>
    Option.isSome(outer) ? inSavepoint(sql, outer.value, checked) : sql.withTransaction(checked)
  )
}

/** For a query that is no `Statement`. A savepoint may open while it waits, so they are told as it ends too. */
export const besideSavepoints = <A, E, R>(
  sql: SqlClient,
  text: string,
  query: Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> => {
  const told = tell(sql, () => text)
  return Effect.andThen(told, Effect.tap(query, told))
}
