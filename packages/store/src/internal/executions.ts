import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import { Conflict } from "effect-spec-agents"
import type { Counts, DeleteOptions } from "../Maintenance.ts"
import { readTables } from "./catalog.ts"
import { count, transaction } from "./statements.ts"

/** Deletes what the workflow engine keeps of these executions, if its tables are there. */
const deleteEngineRows = Effect.fnUntraced(function* (sql: SqlClient, ids: ReadonlyArray<string>) {
  if (ids.length === 0 || !(yield* readTables(sql)).some(({ name }) => name === "spec_agents_cluster_messages")) return
  yield* sql`
    with gone as (
      delete from spec_agents_cluster_messages where entity_id = any (${ids}::text[]) returning id)
    delete from spec_agents_cluster_replies where request_id in (select id from gone)`
})

/** Cancels an owner's executions, so that none wakes behind an erasure. It changes nothing while one is at work. */
export const stopExecutions = (
  sql: SqlClient,
  isOwners: Fragment,
  now: number
): Effect.Effect<void, SqlError | Conflict> =>
  Effect.gen(function* () {
    yield* sql`
      update spec_agents_workflow_executions
      set status = 'cancelled', body = ${JSON.stringify({ endedAt: now })}, ended_at = ${now}, is_due = false,
        version = version + 1
      where ${isOwners} and status in ('running', 'waiting')`
    // A second statement, which sees the lease of a pass that began while the first waited for its row.
    const [working] = yield* sql<{ id: string }>`
      select id from spec_agents_workflow_executions join spec_agents_workflow_leases on execution_key = key
      where ${isOwners} and lease_until > ${now} limit 1`
    if (working) {
      const message = `The workflow execution ${working.id} of this owner's is under way. Wait for it, or cancel it.`
      return yield* new Conflict({ message })
    }
    const own = yield* sql<{ id: string }>`select id from spec_agents_workflow_executions where ${isOwners}`
    yield* deleteEngineRows(
      sql,
      own.map(({ id }) => id)
    )
  }).pipe(transaction(sql))

/** Deletes the workflow executions that had ended by a time, with their agents' conversations and the engine's rows. */
export const pruneExecutions: (
  sql: SqlClient,
  endedBy: number,
  options: DeleteOptions
) => Effect.Effect<Counts, SqlError> = Effect.fnUntraced(function* (
  sql,
  endedBy,
  { dryRun = false, batchSize = 500, onProgress = () => Effect.void }
) {
  const ended = sql`spec_agents_workflow_executions where ended_at <= ${endedBy}`
  const total = yield* count(sql, ended)
  if (total === 0) return {}
  if (dryRun) return { workflow_executions: total }

  const deleteBatch = Effect.gen(function* () {
    const ids = (yield* sql<{ id: string }>`select id from ${ended} order by key limit ${batchSize}`).map(
      ({ id }) => id
    )
    const among = sql`any (${ids}::text[])`
    yield* sql`
        delete from spec_agents_conversations where (id, tenant_id, owner_id) in (
          select s.run_id, e.tenant_id, e.owner_id
          from spec_agents_workflow_executions e join spec_agents_workflow_steps s on s.execution_key = e.key
          where e.id = ${among})`
    yield* deleteEngineRows(sql, ids)
    yield* sql`delete from spec_agents_workflow_executions where id = ${among}`
    return ids.length
  }).pipe(transaction(sql))

  let done = 0
  for (let deleted = yield* deleteBatch; deleted > 0; deleted = yield* deleteBatch) {
    yield* onProgress({ table: "workflow_executions", done: (done += deleted), total })
  }
  return { workflow_executions: done }
})
