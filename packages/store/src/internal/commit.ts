import type { SqlClient } from "effect/sql/SqlClient"
import type { Fragment, Statement } from "effect/sql/Statement"
import type { Approval, RunChange, RunRecord } from "effect-spec-agents/agent"
import { toText } from "./columns.ts"
import { openStatuses } from "./locks.ts"
import { approvalRow, messageRow, stateRow, stepRow } from "./rows.ts"
import { type Caller, own } from "./statements.ts"

/** A CTE that adds rows under the updated `run`, and so adds none if the run was not updated. */
const append = (
  sql: SqlClient,
  name: string,
  parent: "run_key" | "conversation_key",
  rows: ReadonlyArray<object>,
  onConflict = ""
): Fragment => {
  const table = sql(`spec_agents_${name}`)
  const columns = sql.csv(Object.keys(rows[0]!))
  return sql`${sql(name)} as (
    insert into ${table} (${sql(parent)}, ${columns})
    select run.${sql(parent)}, ${columns}
    from run, json_populate_recordset(null::${table}, ${JSON.stringify(rows)}::text::json) ${sql.literal(onConflict)})`
}

/**
 * A whole change as one statement, which is atomic alone and joins a transaction without a savepoint. It returns a row
 * if the worker still holds the run.
 */
export const commitStatement = (
  sql: SqlClient,
  caller: Caller,
  { id, epoch }: Pick<RunRecord, "id" | "epoch">,
  { leaseUntil, state, step, message, started, approvals = [], useApproval, events = [] }: RunChange
): Statement<object> => {
  const lastId = events.at(-1)?.id
  const held = sql`${own(sql, caller, id)} and status = 'running' and epoch = ${epoch}`
  const changed = {
    lease_until: leaseUntil,
    ...(state && stateRow(state)),
    ...(lastId !== undefined && { last_event_id: lastId })
  }
  const ends = state !== undefined && !openStatuses.includes(state.status)
  // A statement does not see the rows that it adds itself.
  const asAdded = (approval: Approval): Approval =>
    ends && (approval.status === "pending" || approval.status === "approved")
      ? { ...approval, status: "withdrawn" }
      : approval

  const parts = [
    useApproval !== undefined &&
      sql`used as (
        update spec_agents_approvals set status = 'used'
        where id = ${toText(useApproval)} and tenant_id = ${caller.tenant} and status = 'approved'
          and run_key = (select key from spec_agents_runs where ${held} for no key update)
        returning key)`,
    sql`run as (
      update spec_agents_runs set ${sql.update(changed)}
      where ${useApproval === undefined ? held : sql`${held} and exists (select from used)`}
      returning key as run_key, conversation_key)`,
    ends &&
      sql`withdrawn as (
        update spec_agents_approvals set status = 'withdrawn'
        where run_key = (select run_key from run) and status in ('pending', 'approved')
          and id is distinct from ${useApproval === undefined ? null : toText(useApproval)}::text)`,
    step && append(sql, "steps", "run_key", [stepRow(step)]),
    message && append(sql, "messages", "conversation_key", [messageRow(message)]),
    started !== undefined &&
      append(
        sql,
        "started_calls",
        "conversation_key",
        [{ call_id: toText(started), created_at: caller.now }],
        "on conflict do nothing"
      ),
    approvals.length > 0 &&
      append(
        sql,
        "approvals",
        "run_key",
        approvals.map((approval) => approvalRow(caller, asAdded(approval)))
      ),
    lastId !== undefined && append(sql, "events", "run_key", [{ last_id: lastId, body: JSON.stringify(events) }])
  ]
  return sql`with ${sql.csv(parts.filter((part) => !!part))} select 1 from run`
}
