import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import * as Struct from "effect/Struct"
import { type Approval, approvalNotice, closedStatus, closingRecord, type Opening } from "#agent"
import { insertAudit } from "./auditRows.ts"
import { fromText } from "../query/columns.ts"
import { isHeld } from "../query/locks.ts"
import { openingRecord } from "./openingRecord.ts"
import { insertNotices } from "./outbox.ts"
import type { RunApprovalRow } from "./rows.ts"
import { transaction } from "../query/statements.ts"

/** As text, so that a prepared statement can use the index of open approvals too. */
export const isOpenApproval = (sql: SqlClient): Fragment => sql`status in ('pending', 'approved')`

type ClosedRow = Pick<
  RunApprovalRow,
  | "id"
  | "tenant_id"
  | "owner_id"
  | "run_id"
  | "call_id"
  | "agent"
  | "tool"
  | "decider"
  | "body"
  | "status"
  | "decision"
  | "expires_at"
> & { readonly opening: string | null }

const toOpening = (text: string): Opening => {
  const [transport, name, body] = JSON.parse(text)
  const kept: Omit<Opening, "transport" | "name"> = JSON.parse(body)
  return { ...Struct.pick(kept, ["ipAddress", "arguments", "truncated", "subjects"]), transport, name: fromText(name) }
}

const toApproval = (row: ClosedRow) => ({
  id: fromText(row.id),
  owner: { tenantId: fromText(row.tenant_id), id: fromText(row.owner_id) },
  ...(row.run_id !== null && { runId: fromText(row.run_id) }),
  callId: fromText(row.call_id),
  ...(row.agent !== null && { agent: fromText(row.agent) }),
  ...Struct.pick(JSON.parse(row.body) as Pick<Approval, "rootRunId">, ["rootRunId"]),
  tool: fromText(row.tool),
  decider: row.decider,
  ...(row.decision !== null && { decision: JSON.parse(row.decision) }),
  expiresAt: row.expires_at
})

/** Ends the open approvals that meet a condition, each with its audit record and notice, and counts them. It needs a transaction. */
export const closeApprovals: (
  sql: SqlClient,
  where: Fragment,
  unheededSince?: Fragment
) => Effect.Effect<number, SqlError> = Effect.fnUntraced(function* (sql, where, unheededSince = sql`unheeded_since`) {
  const now = yield* Clock.currentTimeMillis
  const hasServed = sql`status = 'approved' and exists (
    select from spec_agents_approvals other where other.status = 'used'
      and other.run_key = spec_agents_approvals.run_key and other.call_id = spec_agents_approvals.call_id)`
  const rows = yield* sql<ClosedRow>`
    update spec_agents_approvals
    set unheeded_since = ${unheededSince},
      status = case when ${hasServed} then 'used' when expires_at <= ${now} then 'expired' else 'withdrawn' end
    where ${where} and ${isOpenApproval(sql)}
    returning id, tenant_id, owner_id, call_id, agent, tool, decider, status, body, decision, expires_at,
      (select id from spec_agents_runs where key = run_key) as run_id,
      (select json_build_array(r.transport, r.name, r.body)::text from ${sql.literal(openingRecord)}) as opening`
  const closed = rows.filter(({ status }) => status !== "used")
  const records = closed.map((row) =>
    closingRecord(toApproval(row), row.opening === null ? undefined : toOpening(row.opening), now)
  )
  const notices = closed.map(toApproval).map((approval) => approvalNotice(closedStatus(approval, now), approval))
  if (closed.length > 0)
    yield* sql`with notices as (${insertNotices(sql, notices, now)}) ${insertAudit(sql, records, sql`true`)}`
  return rows.length
})

const batchSize = 200

/** The same in short transactions of its own, which pass over the approvals that another has locked. */
export const closeInBatches = (
  sql: SqlClient,
  where: Fragment,
  unheededSince?: Fragment
): Effect.Effect<void, SqlError> => {
  const batch = sql`key = any (array(
    select key from spec_agents_approvals where ${where} and ${isOpenApproval(sql)}
    order by expires_at limit ${batchSize} for no key update skip locked))`
  return closeApprovals(sql, batch, unheededSince).pipe(
    transaction(sql),
    Effect.repeat({ until: (closed) => closed < batchSize }),
    Effect.asVoid
  )
}

/** The condition for an approval that no worker may be using. The lock keeps one from coming. */
export const hasNoWorker = (sql: SqlClient, now: number): Fragment => sql`(run_key is null or exists (
  select from spec_agents_runs where key = run_key and not ${isHeld(sql, { now })} for share skip locked))`

/** Closes the lapsed approvals that meet a condition. A run's worker sees to its own. */
export const closeLapsed: (sql: SqlClient, where: Fragment) => Effect.Effect<void, SqlError> = Effect.fnUntraced(
  function* (sql, where) {
    const now = yield* Clock.currentTimeMillis
    const hasLapsed = sql`${where} and expires_at <= ${now}`
    // There is seldom one, and looking takes no transaction.
    const found = yield* sql`select 1 from spec_agents_approvals where ${hasLapsed} and ${isOpenApproval(sql)} limit 1`
    if (found.length > 0) yield* closeInBatches(sql, sql`${hasLapsed} and ${hasNoWorker(sql, now)}`)
  }
)
