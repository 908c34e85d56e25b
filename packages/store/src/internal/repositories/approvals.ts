import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { Fragment } from "effect/sql/Statement"
import { Conflict } from "effect-spec-agents"
import {
  type ApprovalKind,
  approvalNotice,
  type ApprovalRepository,
  approvalRetentionMillis,
  decisionNotice
} from "#agent"
import { closeApprovals, closeInBatches, closeLapsed, hasNoWorker, isOpenApproval } from "./closing.ts"
import { fromText, toText } from "../query/columns.ts"
import { notify } from "./outbox.ts"
import { approvalRow, approvalRows, type RunApprovalRow } from "./rows.ts"
import { type Caller, found, own, page, scoped, standalone, sweep, transaction } from "../query/statements.ts"

/** Selects the keys of the runs that `roots` selects, and of their sub-runs at any depth. */
export const withSubRuns = (sql: SqlClient, roots: Fragment): Fragment => sql`
  with recursive family (key) as (
    ${roots}
    union all
    select r.key from family f
    join spec_agents_conversations c on c.parent_key = f.key join spec_agents_runs r on r.conversation_key = c.key)
  select key from family`

/** The time, if the approval's outermost run goes on by itself. Nobody would ever heed the others. */
export const ifRecovered = (sql: SqlClient, time: number): Fragment => sql`(
  with recursive above (key) as (
    select spec_agents_approvals.run_key
    union all
    select c.parent_key from above a
    join spec_agents_runs r on r.key = a.key join spec_agents_conversations c on c.key = r.conversation_key)
  select ${time}::float8 from spec_agents_runs
  where key = any (array(select key from above)) and not is_attended limit 1)`

export const makeApprovals = (sql: SqlClient): ApprovalRepository => {
  const { columns, decode, decodeAll } = approvalRows

  const inTenant = ({ tenant }: Caller, id: string) => sql`id = ${toText(id)} and tenant_id = ${tenant}`

  const isUsable = ({ tenant, owner, now }: Caller) => sql`
    tenant_id = ${tenant} and owner_id = ${owner} and run_key is null and status = 'approved' and expires_at > ${now}`

  const firstKind = (condition: Fragment) => sql`
    select agent, tool, decider from spec_agents_approvals
    where status = 'pending' and agent is not null and ${condition} order by agent, tool, decider limit 1`

  return {
    get: (id) =>
      scoped((caller) =>
        found(
          "approval",
          sql<RunApprovalRow>`select ${columns} from spec_agents_approvals where ${inTenant(caller, id)}`
        ).pipe(Effect.flatMap(decode))
      ),

    ofRun: (runId) =>
      scoped((caller) =>
        sql<RunApprovalRow>`
          select ${columns} from spec_agents_approvals
          where run_key = any (array(${withSubRuns(sql, sql`select key from spec_agents_runs where ${own(sql, caller, runId)}`)}))
          order by key`.pipe(Effect.flatMap(decodeAll))
      ),

    decidable: (rights) =>
      scoped(({ tenant, owner, now }) => {
        const agents = rights.map(({ agent = "" }) => toText(agent))
        const tools = rights.map(({ tool }) => toText(tool))
        const hasRight = sql`(coalesce(agent, ''), tool) in (select * from unnest(${agents}::text[], ${tools}::text[]))`
        const from = sql`
          spec_agents_approvals where tenant_id = ${tenant} and status = 'pending' and expires_at > ${now}
          and (decider = 'owner' and owner_id = ${owner}
            or decider <> 'owner' and tool = any (${tools}::text[]) and ${hasRight}
              and (decider = 'approver' or owner_id <> ${owner}))`
        return Effect.succeed(page(sql, approvalRows, from, sql`created_at, key`))
      }),

    decide: (id, status, decision) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          const row = yield* found(
            "approval",
            sql<RunApprovalRow>`
              select ${columns} from spec_agents_approvals where ${inTenant(caller, id)} for no key update`
          )
          if (row.status !== "pending" || row.expires_at <= caller.now) {
            return yield* new Conflict({ message: "This approval was decided or withdrawn, or has expired." })
          }
          const decided = { status, decision: JSON.stringify(decision) }
          yield* sql`
            update spec_agents_approvals set ${sql.update(decided)}, unheeded_since = ${ifRecovered(sql, decision.at)}
            where ${inTenant(caller, id)}`
          const approval = yield* decode({ ...row, ...decided })
          yield* notify(sql, [decisionNotice(approval, decision.by)])
          return approval
        }, transaction(sql))
      ),

    retract: (id) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          const { now } = caller
          yield* closeApprovals(sql, sql`${own(sql, caller, id)} and ${hasNoWorker(sql, now)}`, ifRecovered(sql, now))
          const rows = sql<RunApprovalRow>`select ${columns} from spec_agents_approvals where ${own(sql, caller, id)}`
          return yield* decode(yield* found("approval", rows))
        }, transaction(sql))
      ),

    heed: (id) =>
      scoped((caller) =>
        Effect.asVoid(sql`update spec_agents_approvals set unheeded_since = null where ${own(sql, caller, id)}`)
      ),

    ask: (approval) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          const { tenant, owner, now } = caller
          const row = approvalRow(caller, approval)
          const [last] = yield* sql<RunApprovalRow>`
            update spec_agents_approvals set is_current = false
            where is_current and call_id = ${row.call_id} and tenant_id = ${tenant} and owner_id = ${owner}
              and (status <> 'pending' or expires_at <= ${now})
            returning ${columns}`
          if (last && last.status !== "used" && last.status !== "withdrawn" && last.expires_at > now)
            return yield* decode(last)
          const [current] = yield* sql<RunApprovalRow>`
            insert into spec_agents_approvals ${sql.insert({ ...row, is_current: true })}
            on conflict (call_id, tenant_id, owner_id) where is_current do update set is_current = true
            returning ${columns}`
          const isPast = sql`run_key is null and expires_at <= ${now - approvalRetentionMillis}`
          yield* closeLapsed(sql, isPast)
          yield* sql`${sweep(sql, "spec_agents_approvals", sql`${isPast} and not ${isOpenApproval(sql)}`)}`
          const standing = yield* decode(current!)
          if (standing.id === approval.id) yield* notify(sql, [approvalNotice("requested", standing)])
          return standing
        }, transaction(sql))
      ),

    usable: (tool) =>
      scoped((caller) =>
        sql<RunApprovalRow>`
          select ${columns} from spec_agents_approvals where ${isUsable(caller)} and tool = ${toText(tool)}
          order by key`.pipe(Effect.flatMap(decodeAll))
      ),

    use: (id) =>
      scoped((caller) =>
        sql`
          update spec_agents_approvals set status = 'used' where id = ${toText(id)} and ${isUsable(caller)}
          returning 1`.pipe(
          Effect.map((rows) => rows.length > 0),
          transaction(sql)
        )
      ),

    expire: standalone(closeLapsed(sql, sql`true`)),

    // It steps through the index from one kind to the next, and so reads one row of each.
    kinds: (agents) =>
      standalone(sql<ApprovalKind>`
        with recursive kind as (
          (${firstKind(sql`true`)})
          union all
          select later.* from kind, lateral (
            ${firstKind(sql`(agent, tool, decider) > (kind.agent, kind.tool, kind.decider)`)}) later)
        select agent, tool, decider from kind where agent = any (${agents.map(toText)}::text[])`).pipe(
        Effect.map((rows) =>
          rows.map(({ agent, tool, decider }) => ({ agent: fromText(agent), tool: fromText(tool), decider }))
        )
      ),

    withdraw: ({ agent, tool, decider, id }) => {
      const which = sql`status = 'pending' and agent = ${toText(agent)} and tool = ${toText(tool)} and decider = ${decider}
        and ${id === undefined ? sql`true` : sql`id = ${toText(id)}`}`
      return standalone(
        Effect.flatMap(Clock.currentTimeMillis, (now) => closeInBatches(sql, which, ifRecovered(sql, now)))
      )
    }
  }
}
