import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Counts, DeleteOptions } from "../Maintenance.ts"
import { readTables } from "./catalog.ts"
import { count, transaction } from "./statements.ts"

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
  const tables = new Set((yield* readTables(sql)).map(({ name }) => name))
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
    if (tables.has("spec_agents_cluster_messages")) {
      yield* sql`
          with gone as (delete from spec_agents_cluster_messages where entity_id = ${among} returning id)
          delete from spec_agents_cluster_replies where request_id in (select id from gone)`
    }
    yield* sql`delete from spec_agents_workflow_executions where id = ${among}`
    return ids.length
  }).pipe(transaction(sql))

  let done = 0
  for (let deleted = yield* deleteBatch; deleted > 0; deleted = yield* deleteBatch) {
    yield* onProgress({ table: "workflow_executions", done: (done += deleted), total })
  }
  return { workflow_executions: done }
})
