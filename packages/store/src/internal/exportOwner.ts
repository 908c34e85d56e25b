import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import * as Stream from "effect/Stream"
import type { Blobs, StoreError } from "effect-spec-agents/agent"
import type { ExportedRow } from "../Maintenance.ts"
import { fromText } from "./columns.ts"
import { batches, isAmong, parentOf, readTables, type Row, shortName, type Table } from "./tables.ts"

/** The `text` columns that hold JSON. The others are escaped as in `columns.ts`. */
const jsonColumns = ["body", "metadata", "decision", "answer"]

const readable = (value: Schema.Json, column: string): Schema.Json => {
  if (typeof value !== "string") return value
  return jsonColumns.includes(column) ? JSON.parse(value) : fromText(value)
}

/** Every row of one owner's: a batch of a table, then the rows that hang on that batch. */
export const exportOwner = (
  sql: SqlClient,
  blobs: Blobs,
  isOwners: Fragment
): Stream.Stream<ExportedRow, SqlError | StoreError> => {
  const exported = Effect.fnUntraced(function* ({ name }: Table, row: Row) {
    const fields = Record.map(row, readable)
    if (name !== "spec_agents_contents") return { table: shortName(name), row: fields }
    const bytes = yield* blobs.get(row["blob_id"] as string)
    return { table: shortName(name), row: { ...fields, base64: bytes ? Buffer.from(bytes).toString("base64") : null } }
  })
  const rowsOf = (table: Table) => (rows: ReadonlyArray<Row>) =>
    // One at a time, since one may hold a whole file.
    Stream.flatMap(Stream.fromArray(rows), (row) => Stream.fromEffect(exported(table, row)))

  const withChildren = (parent: Table, tables: ReadonlyArray<Table>) => (rows: ReadonlyArray<Row>) => {
    const children = Stream.flatMap(Stream.fromArray(tables), (child) => {
      const link = parentOf(child, tables)
      // Its bytes have gone out with the contents.
      if (link?.table !== parent.name || child.name === "spec_agents_blobs") return Stream.empty
      const where = isAmong(sql, child.name, [link.column], rows, [link.target])
      return Stream.flatMap(batches(sql, child, where, { size: 200 }), rowsOf(child))
    })
    return Stream.concat(rowsOf(parent)(rows), children)
  }

  return Stream.unwrap(
    Effect.map(readTables(sql), (found) => {
      const tables = found.toReversed()
      return Stream.flatMap(Stream.fromArray(tables.filter(({ isOwned }) => isOwned)), (table) =>
        Stream.flatMap(batches(sql, table, isOwners, { size: 100 }), withChildren(table, tables))
      )
    })
  )
}
