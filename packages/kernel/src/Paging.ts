import * as Effect from "effect/Effect"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Statement } from "effect/sql/Statement"
import type { PageSource, Sort } from "./OutputPage.ts"

/** What rows can be sorted by. Absent values come last, as in PostgreSQL. */
export type Sortable = string | number | bigint | boolean | Date | null | undefined

const compare = (a: Sortable, b: Sortable): number =>
  a == null || b == null ? Number(a == null) - Number(b == null) : a < b ? -1 : a > b ? 1 : 0

/** Pages an array. A sort name means the field of that name, unless `sorts` says how to read it. Ties keep their order. */
export const fromArray = <Row>(
  rows: ReadonlyArray<Row>,
  sorts: Readonly<Record<string, (row: Row) => Sortable>> = {}
): PageSource<Row> => {
  const read = (row: Row, name: string) =>
    Object.hasOwn(sorts, name) ? sorts[name]!(row) : (row as Record<string, Sortable>)[name]
  const sorted = (ordering: ReadonlyArray<Sort>) =>
    rows.toSorted((a, b) => {
      for (const { name, descending } of ordering) {
        const order = compare(read(a, name), read(b, name))
        if (order !== 0) return descending ? -order : order
      }
      return 0
    })
  return {
    count: Effect.succeed(rows.length),
    slice: ({ offset, limit, ordering }) =>
      Effect.sync(() => (ordering.length === 0 ? rows : sorted(ordering)).slice(offset, offset + limit))
  }
}

export interface SqlPaging {
  /** The column, or columns, that are unique in the query. They break ties, so that no row shows on two pages. */
  readonly key: string | readonly [string, ...ReadonlyArray<string>]
  /** Columns that must equal a value, be one of an array of values, or be `null`. An `undefined` filters nothing. */
  readonly filters?: Readonly<Record<string, unknown>>
  /** The column of each sort name that is not itself a column. */
  readonly sorts?: Readonly<Record<string, string>>
}

/**
 * Filters, orders and pages a query in the database.
 *
 * ```ts
 * Paging.fromSql(sql<Order>`select * from orders where owner_id = ${principal.id}`, { key: "id", filters: { status } })
 * ```
 */
export const fromSql = <Row extends object>(
  query: Statement<Row>,
  { key, filters = {}, sorts = {} }: SqlPaging
): PageSource<Row, SqlError, SqlClient> => {
  const matching = (sql: SqlClient) => {
    const conditions = Object.entries(filters).flatMap(([column, value]) => {
      if (value === undefined) return []
      if (value === null) return [sql`${sql(column)} is null`]
      return [Array.isArray(value) ? sql.in(column, value) : sql`${sql(column)} = ${value}`]
    })
    return sql`from (${query}) as listed where ${sql.and(conditions)}`
  }
  return {
    count: SqlClient.use((sql) =>
      Effect.map(sql<{ total: number | bigint }>`select count(*) as total ${matching(sql)}`, ([row]) =>
        Number(row!.total)
      )
    ),
    slice: ({ offset, limit, ordering }) =>
      SqlClient.use((sql) => {
        const order = [
          ...ordering.map(({ name, descending }) => {
            const column = sql(Object.hasOwn(sorts, name) ? sorts[name]! : name)
            return descending ? sql`${column} desc` : sql`${column}`
          }),
          ...[key].flat().map((column) => sql`${sql(column)}`)
        ]
        return sql<Row>`select * ${matching(sql)} order by ${sql.csv(order)} limit ${limit} offset ${offset}`
      })
  }
}
