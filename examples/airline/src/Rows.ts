import { Array, Effect } from "effect"
import { SqlClient } from "effect/sql/SqlClient"

/** Keeps a statement of the widest table well below PostgreSQL's limit on parameters. */
const batchSize = 500

/** Inserts rows in order, a batch at a time. Every row must have the same keys. */
export const insertRows = Effect.fnUntraced(function* (
  table: string,
  rows: ReadonlyArray<Record<string, unknown>>,
  { skipExisting = false } = {}
) {
  const sql = yield* SqlClient
  const onConflict = sql.literal(skipExisting ? "on conflict do nothing" : "")
  for (const batch of Array.chunksOf(rows, batchSize)) {
    yield* sql`insert into ${sql(table)} ${sql.insert(batch)} ${onConflict}`
  }
})
