import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import * as Stream from "effect/Stream"
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"

// The database is asked which tables there are, so that exporting and erasing cannot miss one that came later.

export interface Table {
  readonly name: string
  readonly primaryKey: ReadonlyArray<string>
  /** It has `tenant_id` and `owner_id`. Otherwise its rows are the owner's through a parent, or nobody's. */
  readonly isOwned: boolean
  readonly references: ReadonlyArray<{
    readonly table: string
    readonly column: string
    readonly target: string
    readonly cascades: boolean
  }>
}

/** The store's tables, each before those that it refers to. */
export const readTables = (sql: SqlClient): Effect.Effect<ReadonlyArray<Table>, SqlError> =>
  sql<{ table: string }>`
    select json_build_object(
      'name', t.relname,
      'primaryKey', array(
        select a.attname from pg_constraint c, unnest(c.conkey) with ordinality k (number, place), pg_attribute a
        where c.conrelid = t.oid and c.contype = 'p' and a.attrelid = t.oid and a.attnum = k.number order by k.place),
      'isOwned', (select count(*) = 2 from pg_attribute where attrelid = t.oid and attname in ('tenant_id', 'owner_id')),
      'references', array(
        select json_build_object(
          'table', p.relname, 'column', a.attname, 'target', b.attname, 'cascades', c.confdeltype = 'c')
        from pg_constraint c
          join pg_class p on p.oid = c.confrelid
          join pg_attribute a on a.attrelid = t.oid and array[a.attnum] = c.conkey
          join pg_attribute b on b.attrelid = p.oid and array[b.attnum] = c.confkey
        where c.conrelid = t.oid and c.contype = 'f' order by a.attnum))::text as "table"
    from pg_class t
    where t.relkind = 'r' and starts_with(t.relname, 'spec_agents_') 
      and t.relnamespace = (select relnamespace from pg_class where oid = to_regclass('spec_agents_migrations'))
    order by t.oid desc`.pipe(Effect.map((rows) => rows.map(({ table }): Table => JSON.parse(table))))

/** How a table without an owner's columns belongs to one that has them. */
export const parentOf = (table: Table, tables: ReadonlyArray<Table>): Table["references"][number] | undefined =>
  table.isOwned
    ? undefined
    : table.references.find((to) => to.cascades && tables.some(({ name, isOwned }) => isOwned && name === to.table))

export type Row = Schema.JsonObject

/** The rows that meet a condition, a batch to a query, so that no transaction or connection is held between two. */
export const batches = (
  sql: SqlClient,
  { name, primaryKey }: Table,
  where: Fragment,
  { size, columns = sql`*` }: { readonly size: number; readonly columns?: Fragment }
): Stream.Stream<ReadonlyArray<Row>, SqlError> => {
  const key = sql.csv(primaryKey.map((column) => sql`${sql(column)}`))
  const after = (last: Row) => {
    const values = JSON.stringify(Object.fromEntries(primaryKey.map((column) => [column, last[column]])))
    return sql`(${key}) > (select ${key} from json_populate_record(null::${sql(name)}, ${values}::text::json))`
  }
  return Stream.paginate(undefined as Row | undefined, (last) =>
    sql<{ row: string }>`
      select row_to_json(batch)::text as row from (
        select ${columns} from ${sql(name)} where ${where} and ${last ? after(last) : sql`true`}
        order by ${key} limit ${size}) batch`.pipe(
      Effect.map((found) => {
        const rows = found.map(({ row }): Row => JSON.parse(row))
        return [rows.length > 0 ? [rows] : [], rows.length < size ? Option.none() : Option.some(rows.at(-1))] as const
      })
    )
  )
}

/** The condition that a table's `columns` are those of one of these rows, which name them as `from` does. */
export const isAmong = (
  sql: SqlClient,
  table: string,
  columns: ReadonlyArray<string>,
  rows: ReadonlyArray<Row>,
  from: ReadonlyArray<string> = columns
): Fragment => {
  const list = sql.csv(columns.map((column) => sql`${sql(column)}`))
  const keys = rows.map((row) => Object.fromEntries(columns.map((column, at) => [column, row[from[at]!]])))
  return sql`(${list}) in (
    select ${list} from json_populate_recordset(null::${sql(table)}, ${JSON.stringify(keys)}::text::json))`
}

/** A table's name without the store's prefix. */
export const shortName = (name: string): string => name.slice("spec_agents_".length)
