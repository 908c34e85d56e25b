import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { StoreError } from "effect-spec-agents/agent"
import { openCalls, type RunSnapshot } from "#agent"
import { fromText, toText } from "../query/columns.ts"
import {
  approvalRows,
  type MessageRow,
  messageRows,
  type RunApprovalRow,
  type RunRow,
  runRows,
  type StepRow,
  stepRows
} from "./rows.ts"

/** Reads what a worker needs to go on with a run, and nothing that a summary stands for. */
export const snapshot: (sql: SqlClient, run: RunRow) => Effect.Effect<RunSnapshot, SqlError | StoreError> =
  Effect.fnUntraced(function* (sql, run) {
    const inConversation = sql`conversation_key = ${run.conversation_key}`
    const needed = sql<MessageRow>`
      select ${messageRows.columns} from spec_agents_messages
      where ${inConversation} and seq >= least(${run.first_seq}::integer, coalesce((
        select needed_from from spec_agents_messages
        where ${inConversation} and needed_from is not null order by seq desc limit 1), 1))
      order by seq`
    // A run that has just begun has no steps or approvals.
    const [rows, steps, approvals] =
      run.epoch === 1
        ? [yield* needed, [], []]
        : yield* sql.batch([
            needed,
            sql<StepRow>`select ${stepRows.columns} from spec_agents_steps where run_key = ${run.key} order by index`,
            sql<RunApprovalRow>`
        select ${approvalRows.columns} from spec_agents_approvals where run_key = ${run.key} order by key`
          ])
    const messages = yield* messageRows.decodeAll(rows)
    const open = openCalls(messages).map(toText)
    const started =
      open.length === 0
        ? []
        : yield* sql<{ call_id: string }>`
      select call_id from spec_agents_started_calls where ${inConversation} and call_id = any (${open}::text[])`
    return {
      run: yield* runRows.decode(run),
      messages,
      started: started.map((row) => fromText(row.call_id)),
      steps: yield* stepRows.decodeAll(steps),
      approvals: yield* approvalRows.decodeAll(approvals)
    }
  })
