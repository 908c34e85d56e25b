import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import { endNotices } from "#agent"
import { fromText } from "../query/columns.ts"
import { closeApprovals, isOpenApproval } from "./closing.ts"
import { fence, isOpen } from "../query/locks.ts"
import { notify } from "./outbox.ts"
import type { Keyed } from "./rows.ts"

/** Cancels the run that meets a condition, with its sub-runs, unless it has ended. */
export const cancel: (sql: SqlClient, run: Fragment) => Effect.Effect<void, SqlError> = Effect.fnUntraced(
  function* (sql, run) {
    yield* fence(sql, sql`${run} and ${isOpen(sql)}`)
    const [open] = yield* sql<Keyed>`select key from spec_agents_runs where ${run} and ${isOpen(sql)} for no key update`
    if (open) yield* cancelLocked(sql, open)
  }
)

/** The same for a run that an earlier statement has locked, so this one sees the approvals of a commit that it waited for. */
export const cancelLocked = (sql: SqlClient, run: Keyed): Effect.Effect<void, SqlError> =>
  Effect.gen(function* () {
    const cancelled = yield* sql<{ tenant_id: string; owner_id: string; id: string }>`
      update spec_agents_runs set status = 'cancelled', epoch = epoch + 1 where key = ${run.key}
      returning tenant_id, owner_id, id`
    const notices = cancelled.flatMap((row) =>
      endNotices({ tenantId: fromText(row.tenant_id), id: fromText(row.owner_id) }, fromText(row.id), {
        status: "cancelled"
      })
    )
    yield* notify(sql, notices)
    yield* wrapUp(sql, run)
  })

/** Ends all that a locked run leaves open: its approvals and its sub-runs. */
export const wrapUp: (sql: SqlClient, run: Keyed) => Effect.Effect<void, SqlError> = Effect.fnUntraced(
  function* (sql, run) {
    yield* closeApprovals(sql, sql`run_key = ${run.key}`)
    const subRuns = yield* sql<Keyed>`
    select r.key from spec_agents_conversations c join spec_agents_runs r on r.conversation_key = c.key
    where c.parent_key = ${run.key} and ${isOpen(sql)} order by r.key`
    for (const { key } of subRuns) yield* cancel(sql, sql`key = ${key}`)
  }
)

/** The condition for a run that needs no `wrapUp`. */
export const leavesNothing = (sql: SqlClient): Fragment => sql`
  not exists (select from spec_agents_approvals where run_key = spec_agents_runs.key and ${isOpenApproval(sql)})
  and not exists (select from spec_agents_conversations where parent_key = spec_agents_runs.key)`
