import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import { Conflict } from "effect-spec-agents"
import type { ApprovalRepository } from "effect-spec-agents/agent"
import { toText } from "./columns.ts"
import { approvalRows, type RunApprovalRow } from "./rows.ts"
import { type Caller, found, own, page, scoped, transaction } from "./statements.ts"

export const makeApprovals = (sql: SqlClient): ApprovalRepository => {
  const { columns, decode } = approvalRows

  const inTenant = ({ tenant }: Caller, id: string) => sql`id = ${toText(id)} and tenant_id = ${tenant}`

  return {
    get: (id) =>
      scoped((caller) =>
        found(
          "approval",
          sql<RunApprovalRow>`select ${columns} from spec_agents_approvals where ${inTenant(caller, id)}`
        ).pipe(Effect.map(decode))
      ),

    ofRun: (runId) =>
      scoped((caller) =>
        sql<RunApprovalRow>`
          select ${columns} from spec_agents_approvals
          where run_key = (select key from spec_agents_runs where ${own(sql, caller, runId)})
          order by key`.pipe(Effect.map((rows) => rows.map(decode)))
      ),

    decidable: (rights) =>
      scoped(({ tenant, owner, now }) => {
        const agents = rights.map(({ agent }) => toText(agent))
        const tools = rights.map(({ tool }) => toText(tool))
        const hasRight = sql`(agent, tool) in (select * from unnest(${agents}::text[], ${tools}::text[]))`
        const from = sql`
          spec_agents_approvals where tenant_id = ${tenant} and status = 'pending' and expires_at > ${now}
          and case decider
            when 'owner' then owner_id = ${owner}
            when 'approver' then ${hasRight}
            when 'other_approver' then owner_id <> ${owner} and ${hasRight}
          end`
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
          yield* sql`update spec_agents_approvals set ${sql.update(decided)} where ${inTenant(caller, id)}`
          return decode({ ...row, ...decided })
        }, transaction(sql))
      )
  }
}
