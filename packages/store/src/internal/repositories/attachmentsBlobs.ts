import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import type { Blobs, StoreError } from "effect-spec-agents/agent"
import { queryFailed } from "../query/failure.ts"
import { count, isInTransaction, transaction } from "../query/statements.ts"

/** A blob is kept in parts, so that no row passes a driver's limit on one message. */
const partSize = 1024 * 1024

export const databaseBlobs = (sql: SqlClient): Blobs => ({
  put: Effect.fnUntraced(function* (id, bytes) {
    for (let part = 0; part === 0 || part * partSize < bytes.length; part++) {
      const row = { id, part, bytes: bytes.subarray(part * partSize, (part + 1) * partSize) }
      yield* sql`insert into spec_agents_blobs ${sql.insert(row)} on conflict do nothing`
    }
  }, Effect.mapError(queryFailed)),
  get: (id) =>
    Effect.mapBoth(sql<{ bytes: Uint8Array }>`select bytes from spec_agents_blobs where id = ${id} order by part`, {
      onSuccess: (rows) => (rows.length > 0 ? Buffer.concat(rows.map(({ bytes }) => bytes)) : undefined),
      onFailure: queryFailed
    }),
  remove: (id) => Effect.mapError(Effect.asVoid(sql`delete from spec_agents_blobs where id = ${id}`), queryFailed)
})

export interface HasBlob {
  readonly blob_id: string
}

const isBlobOf = (sql: SqlClient, rows: ReadonlyArray<HasBlob>): Fragment =>
  sql`blob_id = any (${rows.map(({ blob_id }) => blob_id)}::text[])`

/** The condition for a row of `spec_agents_contents` that no attachment has. */
const isUnused = (sql: SqlClient): Fragment =>
  sql`not exists (select from spec_agents_attachments a where a.blob_id = spec_agents_contents.blob_id)`

/** Its lock keeps uploads of these blobs waiting. */
const deleteNow = (sql: SqlClient, blobs: Blobs, unused: Fragment) =>
  Effect.gen(function* () {
    // Two statements: one that waited for the lock would not see the attachment that it waited for.
    const locked = yield* sql<HasBlob>`select blob_id from ${unused} order by blob_id for update`
    if (locked.length === 0) return 0
    const deleted = yield* sql<HasBlob>`delete from ${unused} and ${isBlobOf(sql, locked)} returning blob_id`
    for (const { blob_id } of deleted) yield* blobs.remove(blob_id)
    return deleted.length
  }).pipe(transaction(sql))

/**
 * Deletes the blobs among these that no attachment has, and gives how many. Inside the app's transaction, whose rollback
 * could not bring a file back, they go once that has committed.
 */
export const deleteBlobs: (
  sql: SqlClient,
  blobs: Blobs,
  among: Fragment
) => Effect.Effect<number, SqlError | StoreError> = Effect.fnUntraced(function* (sql, blobs, among) {
  const unused = sql`spec_agents_contents where ${among} and ${isUnused(sql)}`
  const now = deleteNow(sql, blobs, unused)
  if (!(yield* isInTransaction(sql))) return yield* now
  const warning =
    'The bytes of a deleted attachment were left behind. "spec-agents store prune-attachments" deletes them.'
  yield* sql.afterCommit(Effect.catch(Effect.asVoid(now), (error) => Effect.logWarning(warning, error)))
  return yield* count(sql, unused)
})

/** Deletes the blobs of these deleted attachments, but for those that a twin has. */
export const releaseBlobs = (
  sql: SqlClient,
  blobs: Blobs,
  deleted: ReadonlyArray<HasBlob>
): Effect.Effect<void, SqlError | StoreError> =>
  deleted.length === 0 ? Effect.void : Effect.asVoid(deleteBlobs(sql, blobs, isBlobOf(sql, deleted)))
