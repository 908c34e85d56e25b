import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import type { Blobs, StoreError } from "effect-spec-agents/agent"
import { queryFailed } from "./failure.ts"
import { type Caller, isInTransaction, transaction } from "./statements.ts"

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

/** The condition for a row of `spec_agents_contents` that no attachment has. */
const isUnused = (sql: SqlClient): Fragment =>
  sql`not exists (select from spec_agents_attachments a where a.blob_id = spec_agents_contents.blob_id)`

/** Deletes the blobs among these that no attachment has, and gives how many. Its lock keeps uploads of them waiting. */
export const deleteBlobs = (
  sql: SqlClient,
  blobs: Blobs,
  among: Fragment
): Effect.Effect<number, SqlError | StoreError> =>
  Effect.gen(function* () {
    const unused = sql`spec_agents_contents where ${among} and ${isUnused(sql)}`
    // Two statements: one that waited for the lock would not see the attachment that it waited for.
    const locked = yield* sql<{ blob_id: string }>`select blob_id from ${unused} order by blob_id for update`
    if (locked.length === 0) return 0
    const ids = locked.map(({ blob_id }) => blob_id)
    const deleted = yield* sql<{
      blob_id: string
    }>`delete from ${unused} and ${sql.in("blob_id", ids)} returning blob_id`
    for (const { blob_id } of deleted) yield* blobs.remove(blob_id)
    return deleted.length
  }).pipe(transaction(sql))

/**
 * Deletes the caller's blobs that no attachment has. Inside the app's transaction, whose rollback could not bring a file
 * back, they are left for the next time.
 */
export const releaseBlobs = (
  sql: SqlClient,
  blobs: Blobs,
  { tenant, owner }: Caller
): Effect.Effect<void, SqlError | StoreError> =>
  Effect.flatMap(isInTransaction(sql), (isOpen) =>
    isOpen ? Effect.void : Effect.asVoid(deleteBlobs(sql, blobs, sql`tenant_id = ${tenant} and owner_id = ${owner}`))
  )
