import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { StoreError } from "effect-spec-agents/agent"
import { outlastsPrompt, type RunRepository } from "#agent"
import { ifRecovered, withSubRuns } from "./approvals.ts"
import { cancelLocked } from "./cancellation.ts"
import { closeApprovals } from "./closing.ts"
import { isOpen } from "../query/locks.ts"
import { approvalRows, type Keyed, type RunApprovalRow, type RunRow, runRows } from "./rows.ts"
import { type Caller, own, scoped } from "../query/statements.ts"

/** The condition for the approvals of an `OpenRun`. */
const isUnsettled = (sql: SqlClient, { key }: Keyed) => sql`
  run_key = any (array(${withSubRuns(sql, sql`select key from spec_agents_runs where key = ${key}`)}))
  and exists (
    select from spec_agents_runs r where r.key = run_key and ${isOpen(sql)} and not exists (
      select from spec_agents_messages m
      where m.conversation_key = r.conversation_key and m.call_id = spec_agents_approvals.call_id collate "C"))`

const unsettled = (sql: SqlClient, run: Keyed, lock: "for no key update" | "" = "") =>
  sql<RunApprovalRow>`
    select ${approvalRows.columns} from spec_agents_approvals where ${isUnsettled(sql, run)}
    order by key ${sql.literal(lock)}`.pipe(Effect.flatMap(approvalRows.decodeAll))

export const openRuns =
  (sql: SqlClient): RunRepository["open"] =>
  (conversationId) =>
    scoped(
      Effect.fnUntraced(function* (caller) {
        const rows = yield* sql<RunRow>`
          select ${runRows.columns} from spec_agents_runs where ${isOpen(sql)}
            and conversation_key = (select key from spec_agents_conversations where ${own(sql, caller, conversationId)})
          order by key`
        return yield* Effect.forEach(rows, (row) =>
          Effect.all({ run: runRows.decode(row), approvals: unsettled(sql, row) })
        )
      })
    )

/** Takes a locked run from a worker that was taken for dead, and may wake. */
export const shutOut = (sql: SqlClient, { key }: Keyed): Effect.Effect<unknown, SqlError> =>
  sql`update spec_agents_runs set epoch = epoch + 1 where key = ${key} and status = 'running'`

/** Does to a locked run what a new prompt does. Its approvals are locked too, so no decision is lost in between. */
export const makeWay: (sql: SqlClient, caller: Caller, run: Keyed) => Effect.Effect<void, SqlError | StoreError> =
  Effect.fnUntraced(function* (sql, { now }, run) {
    if (!outlastsPrompt(yield* unsettled(sql, run, "for no key update"), now)) return yield* cancelLocked(sql, run)
    yield* shutOut(sql, run)
    const waitsForOwner = sql`${isUnsettled(sql, run)} and status = 'pending' and decider = 'owner'`
    yield* closeApprovals(sql, waitsForOwner, ifRecovered(sql, now))
  })
