import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schedule from "effect/Schedule"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import { Conflict } from "effect-spec-agents"
import type { StoreError } from "effect-spec-agents/agent"
import { invoke } from "#kernel"
import type { Counts, DeleteOptions } from "../../Maintenance.ts"
import { readTables } from "./catalog.ts"
import { count, standalone, transaction } from "../query/statements.ts"

/** Deletes what the workflow engine keeps of these executions, if its tables are there. */
const deleteEngineRows = Effect.fnUntraced(function* (sql: SqlClient, ids: ReadonlyArray<string>) {
  if (ids.length === 0 || !(yield* readTables(sql)).some(({ name }) => name === "spec_agents_cluster_messages")) return
  yield* sql`
    with gone as (
      delete from spec_agents_cluster_messages where entity_id = any (${ids}::text[]) returning id)
    delete from spec_agents_cluster_replies where request_id in (select id from gone)`
})

/** Longer than the lease that a crash leaves behind. */
const untilStopped = Schedule.upTo(Schedule.spaced("100 millis"), { duration: "35 seconds" })

/** Cancels an owner's executions, and erases once none is at work, so that none stores anything behind the erasure. */
export const afterStopping: <A, E>(
  sql: SqlClient,
  isOwners: Fragment,
  erase: Effect.Effect<A, E>
) => Effect.Effect<A, E | StoreError | Conflict> = Effect.fnUntraced(function* (sql, isOwners, erase) {
  const own = sql`spec_agents_workflow_executions where ${isOwners}`
  const endedAt = yield* Clock.currentTimeMillis
  yield* standalone(sql`
    update spec_agents_workflow_executions
    set status = 'cancelled', body = ${JSON.stringify({ endedAt })}, ended_at = ${endedAt}, is_due = false,
      version = version + 1
    where ${isOwners} and status in ('running', 'waiting')`)

  const requireIdle = Effect.gen(function* () {
    const [working] = yield* standalone(sql<{ id: string }>`
      select id from ${own} and key in (
        select execution_key from spec_agents_workflow_leases where lease_until > ${yield* Clock.currentTimeMillis})`)
    if (!working) return
    const message = `The workflow execution ${working.id} is cancelled, but its step has not stopped. Erase again when it has.`
    return yield* new Conflict({ message })
  })
  const rest = Effect.gen(function* () {
    yield* Effect.retry(requireIdle, { while: (error) => error._tag === "Conflict", schedule: untilStopped })
    const ids = (yield* standalone(sql<{ id: string }>`select id from ${own}`)).map(({ id }) => id)
    yield* standalone(deleteEngineRows(sql, ids))
    return yield* erase
  })
  // The caller may be a step of one of them, and so be about to be interrupted.
  return yield* (yield* Effect.isSuccess(requireIdle)) ? rest : Effect.flatMap(Effect.forkDetach(rest), Fiber.join)
})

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
    yield* invoke(() => onProgress({ table: "workflow_executions", done: (done += deleted), total }))
  }
  return { workflow_executions: done }
})
