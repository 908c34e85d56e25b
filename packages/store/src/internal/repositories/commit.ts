import type { SqlClient } from "effect/sql/SqlClient"
import type { Fragment, Statement } from "effect/sql/Statement"
import { commitNotices, type RunChange, type RunRecord } from "#agent"
import { insertAudit } from "./auditRows.ts"
import { fromText, toText } from "../query/columns.ts"
import { isStillRunning } from "../query/locks.ts"
import { insertNotices } from "./outbox.ts"
import { approvalRow, type Keyed, messageRow, stateRow, stepRow } from "./rows.ts"
import { insertSpend } from "./spend.ts"
import { type Caller, insertIf, own } from "../query/statements.ts"

type Worker = Pick<RunRecord, "id" | "epoch">

/** The condition for the run that this worker still holds. */
export const heldBy = (sql: SqlClient, caller: Caller, { id, epoch }: Worker): Fragment =>
  sql`${own(sql, caller, id)} and ${isStillRunning(sql)} and epoch = ${epoch}`

/** The condition for a run that a cancel took from this worker, and whose conversation has no message at `seq`. */
const cancelledUnder = (sql: SqlClient, caller: Caller, { id, epoch }: Worker, seq: number): Fragment =>
  sql`${own(sql, caller, id)} and status = 'cancelled' and epoch = ${epoch + 1} and not exists (
    select from spec_agents_messages where conversation_key = spec_agents_runs.conversation_key and seq = ${seq})`

export const raiseLease = (sql: SqlClient, until: number): Fragment =>
  sql`lease_until = greatest(lease_until, ${until}::float8)`

/** A CTE that adds rows under `run`, and so adds none if the worker has lost the run. */
const append = (
  sql: SqlClient,
  name: string,
  parent: "run_key" | "conversation_key",
  rows: ReadonlyArray<object>,
  onConflict = ""
): Fragment => sql`${sql.literal(name)} as (
  ${insertIf(sql, `spec_agents_${name}`, rows, sql`exists (select from run)`, { column: parent, from: "run" })} ${sql.literal(onConflict)})`

/**
 * A whole change as one statement, which is atomic alone and joins a transaction without a savepoint. It returns a row
 * if the worker still holds the run and that meets `condition`. Its caller must have locked the conversation
 * for a change that hands it over, and for one without a lease or a state, which does not lock the run.
 */
export const commitStatement = (
  sql: SqlClient,
  caller: Caller,
  worker: Worker,
  {
    leaseUntil,
    state,
    step,
    message,
    started,
    approvals = [],
    useApproval,
    events = [],
    audit = [],
    spend = [],
    notices: given = [],
    isLastWords
  }: RunChange,
  condition: Fragment = sql`true`
): Statement<Keyed> => {
  const lastId = events.at(-1)?.id
  const held = sql`${isLastWords ? cancelledUnder(sql, caller, worker, message!.seq) : heldBy(sql, caller, worker)} and ${condition}`
  const changes = [
    ...(leaseUntil === undefined ? [] : [leaseUntil === 0 ? sql`lease_until = 0` : raiseLease(sql, leaseUntil)]),
    ...Object.entries(state ? stateRow(state) : {}).map(([column, value]) => sql`${sql(column)} = ${value}`)
  ]
  const lock = sql.literal(changes.length > 0 ? "for no key update" : "")
  const isUsed = useApproval === undefined ? sql`true` : sql`exists (select from used)`
  const owner = { tenantId: fromText(caller.tenant), id: fromText(caller.owner) }
  const notices = isLastWords
    ? []
    : commitNotices(owner, worker.id, { approvals, notices: given, ...(state && { state }) })

  const parts = [
    useApproval !== undefined &&
      sql`used as (
        update spec_agents_approvals set status = 'used'
        where id = ${toText(useApproval)} and tenant_id = ${caller.tenant} and status = 'approved'
          and run_key = (select key from spec_agents_runs where ${held} ${lock})
        returning key)`,
    changes.length > 0
      ? sql`run as (
          update spec_agents_runs set ${sql.csv(changes)} where ${held} and ${isUsed}
          returning key as run_key, conversation_key)`
      : sql`run as (select key as run_key, conversation_key from spec_agents_runs where ${held} and ${isUsed})`,
    step && append(sql, "steps", "run_key", [stepRow(step)]),
    message && append(sql, "messages", "conversation_key", [messageRow(message)]),
    message?.becomes &&
      sql`handed as (
        update spec_agents_conversations set answered = ${message.becomes} where key = (select conversation_key from run))`,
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
        approvals.map((approval) => approvalRow(caller, approval))
      ),
    lastId !== undefined && append(sql, "events", "run_key", [{ last_id: lastId, body: JSON.stringify(events) }]),
    audit.length > 0 && sql`audit as (${insertAudit(sql, audit, sql`exists (select from run)`)})`,
    notices.length > 0 && sql`notices as (${insertNotices(sql, notices, caller.now, sql`exists (select from run)`)})`,
    spend.length > 0 && sql`spend as (${insertSpend(sql, caller, spend, sql`exists (select from run)`)})`
  ]
  return sql`with ${sql.csv(parts.filter((part) => !!part))} select run_key as key from run`
}
