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
import * as Struct from "effect/Struct"
import { RowSecurity } from "effect-spec-agents"
import { besideSavepoints } from "#kernel"

/** Rows by position, each value as the server wrote it. */
export interface TextRows extends Pick<TextResult, "command" | "rowCount" | "values"> {
  readonly fields: ReadonlyArray<{ readonly name: string; readonly dataTypeID: number }>
}

type Param = string | Uint8Array | null

const asElement = (value: unknown): string => {
  if (Predicate.isNullish(value)) return "NULL"
  return Array.isArray(value) ? asText(value) : `"${asText(value).replaceAll(/["\\]/g, "\\$&")}"`
}

const asText = (value: unknown): string => {
  if (value instanceof Uint8Array) return `\\x${Buffer.from(value).toString("hex")}`
  if (value instanceof Date) return value.toISOString()
  if (Array.isArray(value)) return `{${value.map(asElement).join(",")}}`
  return typeof value === "object" ? JSON.stringify(value) : String(value)
}

// As text, a value takes its type from the statement, which is what an ORM's SQL counts on.
const untyped = (value: unknown): Param =>
  Predicate.isNullish(value) ? null : value instanceof Uint8Array ? value : asText(value)

const onPostgres = (sql: PgClient, text: string, params: ReadonlyArray<Param>) =>
  Effect.map(sql.queryTextValues(text, params), ({ command, rowCount, values, fields }) => ({
    command,
    rowCount,
    values,
    fields: fields.map(({ name, dataTypeId }) => ({ name, dataTypeID: dataTypeId }))
  }))

const pgliteError = (cause: unknown) => {
  const code = Predicate.hasProperty(cause, "code") && cause.code
  const Reason = code === "40P01" ? DeadlockError : code === "40001" ? SerializationError : UnknownError
  return new SqlError({ reason: new Reason({ cause, message: String(cause) }) })
}

const onPglite = Effect.fnUntraced(function* (sql: PgliteClient, text: string, params: ReadonlyArray<Param>) {
  // PGlite has one connection: a query needs the open transaction that holds it, or a turn of its own.
  const transaction = yield* Effect.serviceOption(sql.transactionService)
  yield* Option.isSome(transaction) ? activeTransactionConnection(transaction.value) : sql.reserve
  const pglite = sql.pglite as PGlite
  const parsers = Record.map(pglite.parsers, () => asText)
  const serializers = Record.map(pglite.serializers, () => asText)
  const { command, rows, fields, affectedRows } = yield* Effect.tryPromise({
    try: () => pglite.query<Array<string | null>>(text, [...params], { rowMode: "array", parsers, serializers }),
    catch: pgliteError
  }).pipe(Effect.uninterruptible)
  return { command: command ?? "", rowCount: affectedRows || rows.length, values: rows, fields }
}, Effect.scoped)

const send = (sql: SqlClient, text: string, params: ReadonlyArray<Param>): Effect.Effect<TextRows, SqlError> => {
  if (sql.driver === "pg") return onPostgres(sql as unknown as PgClient, text, params)
  if (sql.driver === "pglite") return onPglite(sql as unknown as PgliteClient, text, params)
  return Effect.die(new TypeError(`The SqlClient's driver is ${sql.driver}; an ORM needs PostgreSQL or PGlite.`))
}

const serverFields = ["code", "severity", "constraint", "detail", "hint", "schema", "table", "column"] as const

// An ORM and its users look for the server's fields, and the Transactor for a SqlError, so the error is both.
const withServerFields = (error: SqlError): SqlError => {
  const { cause } = error.reason
  if (!Predicate.isObject(cause) || !cause.severity) return error
  Object.defineProperty(error, "message", { value: cause.message, writable: true })
  return Object.assign(error, Struct.pick(cause, serverFields))
}

/** Runs a statement in the current transaction of the `SqlClient`, if there is one. It fails if that has ended. */
export const query = (text: string, params: ReadonlyArray<unknown>): Effect.Effect<TextRows, SqlError, SqlClient> =>
  RowSecurity.withOwnSettings(
    [text, params],
    SqlClient.use((sql) => besideSavepoints(sql, text, send(sql, text, params.map(untyped))))
  ).pipe(Effect.mapError(withServerFields))
