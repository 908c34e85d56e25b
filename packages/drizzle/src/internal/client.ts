import { arrayOidFor, OID } from "@effect/sql-pg/PgTypes"
import { type ParserOptions, type QueryOptions, types } from "@electric-sql/pglite"
import { query, type Run, transaction } from "#orm"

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

/** The two methods that Drizzle's PGlite driver calls, served by the `SqlClient` of either database. */
export interface Client {
  query(text: string, params: ReadonlyArray<unknown>, options: QueryOptions): Promise<unknown>
  transaction<A>(body: (client: Client) => Promise<A>): Promise<A>
}

export const makeClient = (run: Run): Client => ({
  async query(text, params, { rowMode, parsers = {} }) {
    const { fields, values, rowCount } = await run(query(text, params))
    const columns = fields.map(({ dataTypeID }) => parserOf(dataTypeID, parsers))
    const rows = values.map((row) => {
      const parsed = row.map((value, at) => (value === null ? null : columns[at]!(value)))
      return rowMode === "array" ? parsed : Object.fromEntries(fields.map(({ name }, at) => [name, parsed[at]]))
    })
    return { rows, fields, rowCount }
  },
  transaction: (body) => run(transaction((inside) => body(makeClient(inside))))
})
