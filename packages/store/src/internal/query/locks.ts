import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment, Statement } from "effect/sql/Statement"
import { Conflict, type NotFound } from "effect-spec-agents"
import type { RunStatus } from "effect-spec-agents/agent"
import type { Keyed } from "../repositories/rows.ts"
import { type Caller, found, own } from "./statements.ts"

// Rows are locked in one order: an idempotency key, the conversation, its run, the run's approvals.
//
// A commit starts at the run, and its inserts then take the `key share` lock of a foreign key on the conversation. That
// is no breach as long as the conversation is locked `for no key update`, which lets them through. `for update` would
// deadlock.

/** The statuses of a run that has not ended. A conversation has at most one such run. */
export const openStatuses: ReadonlyArray<RunStatus> = ["running", "awaiting_approval", "step_limit"]

/** As text, so that a prepared statement can use the index of open runs too. */
export const isOpen = (sql: SqlClient): Fragment => sql`status in (${sql.literal(`'${openStatuses.join("', '")}'`)})`

/** Runs that have a worker. */
export const isHeld = (sql: SqlClient, { now }: Pick<Caller, "now">): Fragment =>
  sql`(status = 'running' and lease_until > ${now})`

/** Locks a conversation and the run that it has open, unless a worker holds that run. */
export const lockIdleConversation: (
  sql: SqlClient,
  caller: Caller,
  id: string
) => Effect.Effect<Keyed & { readonly openRun: Keyed | undefined }, NotFound | Conflict | SqlError> = Effect.fnUntraced(
  function* (sql, caller, id) {
    const { key } = yield* found(
      "conversation",
      sql<Keyed>`select key from spec_agents_conversations where ${own(sql, caller, id)} for no key update`
    )
    const [openRun] = yield* sql<Keyed & { held: boolean }>`
      select key, ${isHeld(sql, caller)} as held from spec_agents_runs
      where conversation_key = ${key} and ${isOpen(sql)} for no key update`
    if (openRun?.held) {
      return yield* new Conflict({ message: "A run of this conversation is under way. Wait for it, or cancel it." })
    }
    return { key, openRun }
  }
)

// Above READ COMMITTED, a transaction cannot lock a run that the heartbeat has changed since it began. So a write's
// transaction locks the conversation instead. Whoever takes a run from its worker rewrites that row first, which waits
// for such a transaction, or else fails it.

const conversationOf = (sql: SqlClient, run: Fragment) =>
  sql`key = (select conversation_key from spec_agents_runs where ${run})`

/** Keeps the run that meets this condition from changing hands. */
export const lockConversation = (sql: SqlClient, run: Fragment): Statement<object> =>
  sql`select 1 from spec_agents_conversations where ${conversationOf(sql, run)} for no key update`

/** Comes before taking that run from its worker. */
export const fence = (sql: SqlClient, run: Fragment): Effect.Effect<unknown, SqlError> =>
  sql`update spec_agents_conversations set updated_at = updated_at where ${conversationOf(sql, run)}`
