import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { RunRepository } from "#agent"
import { fromText, toText } from "../query/columns.ts"
import { standalone } from "../query/statements.ts"

interface DueRow {
  readonly tenant_id: string
  readonly owner_id: string
  readonly id: string
  readonly approval_id: string | null
}

/**
 * Both halves start from a partial index that holds no waiting run. The order is random, so that runs which cannot go
 * on never crowd out the others.
 */
export const dueRuns =
  (sql: SqlClient): RunRepository["due"] =>
  ({ agents, decidedBy, limit }) =>
    Clock.currentTimeMillis.pipe(
      Effect.flatMap((now) =>
        standalone(sql<DueRow>`
          with recursive due (run_key, approval_id) as (
            select key, null::text collate "C" from spec_agents_runs
            where status = 'running' and not is_attended and lease_until <= ${now}
            union all
            select run_key, id from spec_agents_approvals where unheeded_since <= ${decidedBy}
            union all
            select (
              select c.parent_key from spec_agents_runs r join spec_agents_conversations c on c.key = r.conversation_key
              where r.key = due.run_key), approval_id
            from due where approval_id is not null and run_key is not null)
          select r.tenant_id, r.owner_id, r.id, approval_id
          from due, lateral (
            select tenant_id, owner_id, id from spec_agents_runs
            where key = due.run_key and not is_attended and agent = any (${agents.map(toText)}::text[])
              and (approval_id is null or status <> 'running')
            limit 1) r
          order by random() limit ${limit}`)
      ),
      Effect.map((rows) =>
        rows.map((row) => ({
          owner: { tenantId: fromText(row.tenant_id), id: fromText(row.owner_id) },
          runId: fromText(row.id),
          ...(row.approval_id !== null && { approvalId: fromText(row.approval_id) })
        }))
      )
    )
