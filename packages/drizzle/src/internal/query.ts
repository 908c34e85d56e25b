import type { PgClient } from "@effect/sql-pg/PgClient"
import type { TextResult } from "@effect/sql-pg/PgConnection"
import type { PgliteClient } from "@effect/sql-pglite/PgliteClient"
import type { PGlite } from "@electric-sql/pglite"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { activeTransactionConnection, SqlClient } from "effect/sql/SqlClient"
import { DeadlockError, SerializationError, SqlError, UnknownError } from "effect/sql/SqlError"
import { RowSecurity } from "effect-spec-agents"

/** Rows by position, each value as the server wrote it. */
export interface TextRows extends Pick<TextResult, "rowCount" | "values"> {
  readonly fields: ReadonlyArray<{ readonly name: string; readonly dataTypeID: number }>
}

// As text, a value takes its type from the statement, which is what Drizzle's SQL counts on.
const untyped = (value: unknown): unknown => {
  if (Predicate.isNullish(value) || value instanceof Uint8Array) return value
  if (value instanceof Date) return value.toISOString()
  if (Array.isArray(value)) return value.map(untyped)
  return typeof value === "object" ? JSON.stringify(value) : String(value)
}

const onPostgres = (sql: PgClient, text: string, params: ReadonlyArray<unknown>) =>
  Effect.map(sql.queryTextValues(text, params.map(untyped)), ({ rowCount, values, fields }) => ({
    rowCount,
    values,
    fields: fields.map(({ name, dataTypeId }) => ({ name, dataTypeID: dataTypeId }))
  }))

const pgliteError = (cause: unknown) => {
  const code = Predicate.hasProperty(cause, "code") && cause.code
  const Reason = code === "40P01" ? DeadlockError : code === "40001" ? SerializationError : UnknownError
  return new SqlError({ reason: new Reason({ cause, message: String(cause) }) })
}

const onPglite = Effect.fnUntraced(function* (sql: PgliteClient, text: string, params: ReadonlyArray<unknown>) {
  // PGlite has one connection: a query needs the open transaction that holds it, or a turn of its own.
  const transaction = yield* Effect.serviceOption(sql.transactionService)
  yield* Option.isSome(transaction) ? activeTransactionConnection(transaction.value) : sql.reserve
  const parsers = Record.map((sql.pglite as PGlite).parsers, () => (value: string) => value)
  const { rows, fields, affectedRows } = yield* Effect.tryPromise({
    try: () => sql.pglite.query<Array<string | null>>(text, [...params], { rowMode: "array", parsers }),
    catch: pgliteError
  }).pipe(Effect.uninterruptible)
  return { rowCount: affectedRows || rows.length, values: rows, fields }
}, Effect.scoped)

/** Runs a statement in the current transaction of the `SqlClient`, if there is one. It fails if that has ended. */
export const query = (text: string, params: ReadonlyArray<unknown>): Effect.Effect<TextRows, SqlError, SqlClient> =>
  RowSecurity.withOwnSettings(
    [text, params],
    SqlClient.use((sql): Effect.Effect<TextRows, SqlError> => {
      if (sql.driver === "pg") return onPostgres(sql as unknown as PgClient, text, params)
      if (sql.driver === "pglite") return onPglite(sql as unknown as PgliteClient, text, params)
      return Effect.die(new TypeError(`Drizzle: the SqlClient's driver is ${sql.driver}; use PostgreSQL or PGlite.`))
    })
  )
