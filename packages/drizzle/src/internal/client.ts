import { arrayOidFor, OID } from "@effect/sql-pg/PgTypes"
import { type ParserOptions, type QueryOptions, types } from "@electric-sql/pglite"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import * as Struct from "effect/Struct"
import { query } from "./query.ts"

/** Runs an Effect where the caller stands, so in its transaction. */
export type Run = <A, E>(effect: Effect.Effect<A, E, SqlClient>) => Promise<A>

type Parser = (text: string) => unknown

const elementOf = new Map(Object.values(OID).map((element) => [arrayOidFor(element), element as number]))

const parserOf = (type: number, overrides: ParserOptions): Parser => {
  if (overrides[type]) return overrides[type]
  if (type === OID.bytea) return (text) => Buffer.from(text.slice(2), "hex")
  const element = elementOf.get(type)
  if (element === undefined) return (text) => types.parseType(text, type)
  const parse = parserOf(element, overrides)
  return (text) => types.arrayParser(text, parse, type)
}

// Drizzle's users look for `error.cause.code`, and the Transactor for a SqlError, so the cause is both.
const withServerFields = (error: SqlError): SqlError =>
  Predicate.isObject(error.reason.cause)
    ? Object.assign(error, Struct.pick(error.reason.cause, ["code", "constraint", "detail", "table", "column"]))
    : error

/** The two methods that Drizzle's PGlite driver calls, served by the `SqlClient` of either database. */
export interface Client {
  query(text: string, params: ReadonlyArray<unknown>, options: QueryOptions): Promise<unknown>
  transaction<A>(body: (client: Client) => Promise<A>): Promise<A>
}

export const makeClient = (run: Run): Client => ({
  async query(text, params, { rowMode, parsers = {} }) {
    const { fields, values, rowCount } = await run(Effect.mapError(query(text, params), withServerFields))
    const columns = fields.map(({ dataTypeID }) => parserOf(dataTypeID, parsers))
    const rows = values.map((row) => {
      const parsed = row.map((value, at) => (value === null ? null : columns[at]!(value)))
      return rowMode === "array" ? parsed : Object.fromEntries(fields.map(({ name }, at) => [name, parsed[at]]))
    })
    return { rows, fields, rowCount }
  },
  transaction(body) {
    const inside = Effect.flatMap(Effect.context<SqlClient>(), (context) =>
      Effect.tryPromise({ try: () => body(makeClient(Effect.runPromiseWith(context))), catch: (thrown) => thrown })
    )
    return run(SqlClient.use((sql) => sql.withTransaction(inside)))
  }
})
