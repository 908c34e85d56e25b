import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment, Statement } from "effect/sql/Statement"
import type { CursorSource } from "./CursorPage.ts"
import type { PageSource, Sort } from "./OutputPage.ts"

/** What rows can be sorted by. Absent values come last, as in PostgreSQL. */
export type Sortable = string | number | bigint | boolean | Date | null | undefined

const compare = (a: Sortable, b: Sortable): number =>
  a == null || b == null ? Number(a == null) - Number(b == null) : a < b ? -1 : a > b ? 1 : 0

type Readers<Row> = Readonly<Record<string, (row: Row) => Sortable>>

const valuesOf = <Row>(row: Row, ordering: ReadonlyArray<Sort>, sorts: Readers<Row>) =>
  ordering.map(({ name }) => (Object.hasOwn(sorts, name) ? sorts[name]!(row) : (row as Record<string, Sortable>)[name]))

const compareAll = (ordering: ReadonlyArray<Sort>, a: ReadonlyArray<Sortable>, b: ReadonlyArray<Sortable>): number => {
  for (let at = 0; at < a.length; at++) {
    const order = compare(a[at], b[at])
    if (order !== 0) return ordering[at]?.descending ? -order : order
  }
  return 0
}

/**
 * Pages an array. A sort name means the field of that name, unless `sorts` says how to read it. Ties keep their order.
 *
 * ```ts
 * .selector((_, { principal }) => Paging.fromArray(orders.filter((order) => order.ownerId === principal.id)))
 * ```
 */
export const fromArray = <Row>(rows: ReadonlyArray<Row>, sorts: Readers<Row> = {}): PageSource<Row> => {
  const sorted = (ordering: ReadonlyArray<Sort>) =>
    rows
      .map((row) => ({ row, values: valuesOf(row, ordering, sorts) }))
      .sort((a, b) => compareAll(ordering, a.values, b.values))
      .map(({ row }) => row)
  return {
    count: Effect.succeed(rows.length),
    slice: ({ offset, limit, ordering }) =>
      Effect.succeed((ordering.length === 0 ? rows : sorted(ordering)).slice(offset, offset + limit))
  }
}

// JSON has no bigint, Date or Infinity, so numbers of all kinds travel as tagged text.
const toPosition = (value: Sortable): Schema.Json =>
  value == null || typeof value === "string"
    ? (value ?? null)
    : typeof value === "bigint"
      ? ["bigint", String(value)]
      : ["number", String(Number(value))]

const fromPosition = (json: Schema.Json): Sortable =>
  Array.isArray(json) ? (json[0] === "bigint" ? BigInt(json[1]) : Number(json[1])) : (json as string | null)

/** Pages an array by cursor. `key` gives what is unique in a row, which breaks ties. */
export const cursorFromArray = <Row>(
  rows: ReadonlyArray<Row>,
  { key, sorts = {} }: { readonly key: (row: Row) => Sortable; readonly sorts?: Readers<Row> }
): CursorSource<Row> => ({
  seek: ({ after, limit, ordering }) =>
    Effect.sync(() => {
      const last = (after as ReadonlyArray<Schema.Json> | undefined)?.map(fromPosition)
      return rows
        .map((row) => ({ row, values: [...valuesOf(row, ordering, sorts), key(row)] }))
        .filter(({ values }) => !last || compareAll(ordering, values, last) > 0)
        .sort((a, b) => compareAll(ordering, a.values, b.values))
        .slice(0, limit)
        .map(({ row, values }) => ({ row, position: values.map(toPosition) }))
    })
})

/**
 * The conditions under which a row comes after a position. Joined by `or` they would scan from the first row, so each
 * is asked by itself, as one range of an index.
 */
const rangesAfter = (sql: SqlClient, columns: ReadonlyArray<Sort>, position: ReadonlyArray<string | null>) => {
  const ties = columns.map(({ name }, at) =>
    position[at] === null ? sql`${sql(name)} is null` : sql`${sql(name)} = ${position[at]}`
  )
  return columns.flatMap(({ name, descending }, at) => {
    const [column, value] = [sql(name), position[at]]
    const ascending = value === null ? [] : [sql`${column} > ${value}`, sql`${column} is null`]
    const below = value === null ? sql`${column} is not null` : sql`${column} < ${value}`
    return (descending ? [below] : ascending).map((range) => sql.and([...ties.slice(0, at), range]))
  })
}

const orderBy = (sql: SqlClient, columns: ReadonlyArray<Sort>): Fragment =>
  sql`order by ${sql.csv(columns.map(({ name, descending }) => (descending ? sql`${sql(name)} desc` : sql`${sql(name)}`)))}`

export interface SqlPaging {
  /** The column, or columns, that are unique in the query. They break ties, so that no row shows on two pages. */
  readonly key: string | readonly [string, ...ReadonlyArray<string>]
  /** Columns that must equal a value, be one of an array of values, or be `null`. An `undefined` filters nothing. */
  readonly filters?: Readonly<Record<string, unknown>>
  /** The column of each sort name that is not itself a column. */
  readonly sorts?: Readonly<Record<string, string>>
}

const columnsOf = ({ key, sorts = {} }: SqlPaging, ordering: ReadonlyArray<Sort>): ReadonlyArray<Sort> => [
  ...ordering.map(({ name, descending }) => ({ name: Object.hasOwn(sorts, name) ? sorts[name]! : name, descending })),
  ...[key].flat().map((name) => ({ name, descending: false }))
]

const matching = (sql: SqlClient, query: Fragment, { filters = {} }: SqlPaging): Fragment => {
  const conditions = Object.entries(filters).flatMap(([column, value]) => {
    if (value === undefined) return []
    if (value === null) return [sql`${sql(column)} is null`]
    return [Array.isArray(value) ? sql.in(column, value) : sql`${sql(column)} = ${value}`]
  })
  return sql`from (${query}) as listed where ${sql.and(conditions)}`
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
  paging: SqlPaging
): PageSource<Row, SqlError, SqlClient> => ({
  count: SqlClient.use((sql) =>
    Effect.map(sql<{ total: number | bigint }>`select count(*) as total ${matching(sql, query, paging)}`, ([row]) =>
      Number(row!.total)
    )
  ),
  slice: ({ offset, limit, ordering }) =>
    SqlClient.use((sql) => {
      const order = orderBy(sql, columnsOf(paging, ordering))
      return sql<Row>`select * ${matching(sql, query, paging)} ${order} limit ${limit} offset ${offset}`
    })
})

/** The same by cursor, on PostgreSQL. */
export const cursorFromSql = <Row extends object>(
  query: Statement<Row>,
  paging: SqlPaging
): CursorSource<Row, SqlError, SqlClient> => ({
  seek: ({ after, limit, ordering }) =>
    SqlClient.use((sql) => {
      const columns = columnsOf(paging, ordering)
      const first = sql`${orderBy(sql, columns)} limit ${limit}`
      const ranges = after ? rangesAfter(sql, columns, after as ReadonlyArray<string | null>) : [sql`true`]
      if (ranges.length === 0) return Effect.succeed([])
      const parts = ranges
        .map((range): Fragment => sql`(select * ${matching(sql, query, paging)} and ${range} ${first})`)
        .reduce((all, part) => sql`${all} union all ${part}`)
      // As the database's own text, since a Date would lose the microseconds.
      const values = sql.csv(columns.map(({ name }) => sql`${sql(name)}::text`))
      return Effect.map(
        sql<Row & { cursorposition: string }>`
          select *, json_build_array(${values})::text as cursorposition from (${parts}) as ranges ${first}`,
        (rows) => rows.map(({ cursorposition, ...row }) => ({ row: row as Row, position: JSON.parse(cursorposition) }))
      )
    })
})
