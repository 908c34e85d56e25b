import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import * as Stream from "effect/Stream"
import type { Blobs, StoreError } from "effect-spec-agents/agent"
import { invoke } from "#kernel"
import type { Counts, DeleteOptions } from "../../Maintenance.ts"
import { deleteBlobs } from "../repositories/attachmentsBlobs.ts"
import { batches, isAmong, shortName, type Table } from "./catalog.ts"
import { count, transaction } from "../query/statements.ts"

/** The rows to delete from one table. Those that hang on them go too. */
export type Target = readonly [table: Table, where: Fragment]

/** Deletes in short transactions, so that the app goes on working and a stopped deletion can be run again. */
export const deleteInBatches: (
  sql: SqlClient,
  blobs: Blobs,
  targets: ReadonlyArray<Target>,
  options: DeleteOptions
) => Effect.Effect<Counts, SqlError | StoreError> = Effect.fnUntraced(function* (sql, blobs, targets, options) {
  const { dryRun = false, batchSize = 500, onProgress = () => Effect.void } = options
  const counts: Record<string, number> = {}
  for (const [table, where] of targets) {
    const [from, name] = [sql(table.name), shortName(table.name)]
    const total = yield* count(sql, sql`${from} where ${where}`)
    counts[name] = dryRun ? total : 0
    if (dryRun) continue

    const remove = (chosen: Fragment) =>
      table.name === "spec_agents_contents"
        ? deleteBlobs(sql, blobs, chosen)
        : Effect.gen(function* () {
            // Two statements: one that waited for a lock would not see a row that has come to refer to this one.
            yield* sql`select 1 from ${from} where ${chosen} order by ${columns} for update`
            return (yield* sql`delete from ${from} where ${chosen} and ${where} returning 1`).length
          }).pipe(transaction(sql))
    const columns = sql.csv(table.primaryKey.map((column) => sql`${sql(column)}`))

    yield* Stream.runForEach(batches(sql, table, where, { size: batchSize, columns }), (rows) =>
      Effect.flatMap(remove(isAmong(sql, table.name, table.primaryKey, rows)), (deleted) =>
        invoke(() => onProgress({ table: name, done: (counts[name]! += deleted), total }))
      )
    )
  }
  return counts
})
