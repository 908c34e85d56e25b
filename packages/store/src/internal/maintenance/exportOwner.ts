import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import * as Stream from "effect/Stream"
import * as Struct from "effect/Struct"
import type { Blobs, StoreError } from "effect-spec-agents/agent"
import type { ExportedRow } from "../../Maintenance.ts"
import { batches, isAmong, parentOf, readTables, type Row, shortName, type Table } from "./catalog.ts"
import { fromText } from "../query/columns.ts"

/** The `text` columns that hold JSON. The others are escaped as in `columns.ts`. */
const jsonColumns = ["body", "metadata", "master", "secrets", "decision", "answer", "firing"]

const readable = (value: Schema.Json, column: string): Schema.Json => {
  if (typeof value !== "string") return value
  return jsonColumns.includes(column) ? JSON.parse(value) : fromText(value)
}

/** An export goes to the owner, and the cause of a run's failure may quote the app's account or code. */
const toExported = (table: string, stored: Row): ExportedRow => {
  const row = Record.map(stored, readable)
  return {
    table,
    row: table === "runs" ? { ...row, body: Struct.omit(row["body"] as Schema.JsonObject, ["cause"]) } : row
  }
}

/** Every row of one owner's: a batch of a table, then the rows that hang on that batch. */
export const exportOwner = (
  sql: SqlClient,
  blobs: Blobs,
  isOwners: Fragment
): Stream.Stream<ExportedRow, SqlError | StoreError> => {
  const withBytes = ({ table, row }: ExportedRow) =>
    Effect.map(blobs.get(row["blob_id"] as string), (bytes) => ({
      table,
      row: { ...row, base64: bytes ? Buffer.from(bytes).toString("base64") : null }
    }))

  const rowsOf =
    ({ name }: Table) =>
    (rows: ReadonlyArray<Row>): Stream.Stream<ExportedRow, StoreError> => {
      const all = Stream.fromArray(rows.map((row) => toExported(shortName(name), row)))
      // One at a time, since each holds a whole file.
      return name === "spec_agents_contents" ? Stream.flatMap(all, (row) => Stream.fromEffect(withBytes(row))) : all
    }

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
