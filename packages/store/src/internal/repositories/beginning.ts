import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import type { Conflict, NotFound } from "effect-spec-agents"
import type { StoreError } from "effect-spec-agents/agent"
import { Usage } from "effect-spec-agents/tools"
import type { RunRepository, RunSnapshot, StoredMessage } from "#agent"
import { toText } from "../query/columns.ts"
import { lockIdleConversation } from "../query/locks.ts"
import { frequent } from "../query/prepared.ts"
import type { Caller } from "../query/statements.ts"
import { makeWay } from "./openRuns.ts"
import { type MessageRow, messageRow, messageRows, ownRunColumns, type RunRow, runRows, stateRow } from "./rows.ts"
import { snapshot } from "./snapshot.ts"

type NewRun = Parameters<RunRepository["begin"]>[0] & { readonly holder: string | null }

type Begin = (
  sql: SqlClient,
  caller: Caller,
  run: NewRun,
  prompt: StoredMessage["message"]
) => Effect.Effect<RunSnapshot, NotFound | Conflict | SqlError | StoreError>

/** As the first message of a conversation. `insertRun` numbers it anew. */
const promptRow = ({ now }: Caller, { id, label }: NewRun, message: StoredMessage["message"]) =>
  messageRow({ seq: 1, runId: id, message, ...(label && { label }), createdAt: now })

/** Adds a run and its prompt. `conversation` returns the conversation's `key`, and the `seq` that comes next in it. */
const insertRun = (
  sql: SqlClient,
  { tenant, owner, now }: Caller,
  { id, conversationId, agent, master, leaseUntil, isAttended = false, holder }: NewRun,
  prompt: MessageRow,
  conversation: Fragment
): Effect.Effect<RunRow, SqlError> => {
  const state = stateRow({ status: "running", text: "", usage: Usage.zero })
  return sql<RunRow>`
    with conversation as (${conversation}),
    prompt as (
      insert into spec_agents_messages (conversation_key, seq, run_id, body, created_at)
      select key, seq, ${prompt.run_id}, ${prompt.body}, ${now} from conversation)
    insert into spec_agents_runs (conversation_key, tenant_id, owner_id, id, agent, master, first_seq,
      status, epoch, lease_until, is_attended, body, created_at, holder, holder_epoch)
    select key, ${tenant}, ${owner}, ${toText(id)}, ${toText(agent)}, ${master ? JSON.stringify(master) : null}, seq,
      ${state.status}, 1, ${leaseUntil}, ${isAttended}, ${state.body}, ${now}, ${holder}, 1
    from conversation
    returning key, ${sql.literal(ownRunColumns)}`.pipe(
    Effect.map(([row]) => ({ ...row!, conversation_id: toText(conversationId), last_event_id: 0 }))
  )
}

/** A run with a new conversation. That has nothing to lock or to load, so it is one statement. */
export const beginFirst: Begin = Effect.fnUntraced(function* (sql, caller, run, message) {
  const { tenant, owner, now } = caller
  const prompt = promptRow(caller, run, message)
  const conversation = sql`
    insert into spec_agents_conversations (tenant_id, owner_id, id, agent, metadata, created_at, updated_at)
    values (${tenant}, ${owner}, ${toText(run.conversationId)}, ${toText(run.agent)}, '{}', ${now}, ${now})
    returning key, 1 as seq`
  const messages = yield* messageRows.decodeAll([prompt])
  const row = yield* frequent(insertRun(sql, caller, run, prompt, conversation))
  return { run: yield* runRows.decode(row), messages, started: [], steps: [], approvals: [] }
})

/** A run in a conversation that is there. It needs a transaction. */
export const beginNext: Begin = Effect.fnUntraced(function* (sql, caller, run, message) {
  const { key, openRuns: earlier } = yield* lockIdleConversation(sql, caller, run.conversationId)
  for (const other of earlier) yield* makeWay(sql, caller, other)
  const prompt = promptRow(caller, run, message)
  const conversation = sql`
    update spec_agents_conversations set updated_at = ${caller.now} where key = ${key}
    returning key, (select coalesce(max(seq), 0) + 1 from spec_agents_messages where conversation_key = ${key}) as seq`
  return yield* snapshot(sql, yield* insertRun(sql, caller, run, prompt, conversation))
})
