import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment, Statement } from "effect/sql/Statement"
import { Conflict, type NotFound } from "effect-spec-agents"
import type { RunStatus } from "effect-spec-agents/agent"
import type { Keyed } from "../repositories/rows.ts"
import { type Caller, found, own } from "./statements.ts"

// Rows are locked in one order: an idempotency key, the conversation, its runs, their approvals.
//
// A commit starts at the run, and its inserts then take the `key share` lock of a foreign key on the conversation. That
// is no breach as long as the conversation is locked `for no key update`, which lets them through. `for update` would
// deadlock.

/** The statuses of a run that has not ended. A worker holds at most one such run of a conversation. */
export const openStatuses: ReadonlyArray<RunStatus> = ["running", "awaiting_approval", "step_limit"]

/** As text, so that a prepared statement can use the index of open runs too. */
export const isOpen = (sql: SqlClient): Fragment => sql`status in (${sql.literal(`'${openStatuses.join("', '")}'`)})`

/**
 * For a run that is looked up by its id. The `||` hides the status from the planner, which would walk the whole index of
 * open runs if that was empty when the table was last analyzed.
 */
export const isStillRunning = (sql: SqlClient): Fragment => sql`status || '' = 'running'`

/** Runs that have a worker. */
export const isHeld = (sql: SqlClient, { now }: Pick<Caller, "now">): Fragment =>
  sql`(status = 'running' and lease_until > ${now})`

/** Locks the open runs that meet a condition, unless a worker holds one. */
export const lockIdleRuns: (
  sql: SqlClient,
  caller: Caller,
  runs: Fragment
) => Effect.Effect<ReadonlyArray<Keyed>, Conflict | SqlError> = Effect.fnUntraced(function* (sql, caller, runs) {
  const open = yield* sql<Keyed & { held: boolean }>`
    select key, ${isHeld(sql, caller)} as held from spec_agents_runs
    where ${runs} and ${isOpen(sql)} order by key for no key update`
  if (!open.some(({ held }) => held)) return open
  return yield* new Conflict({ message: "A run of this conversation is under way. Wait for it, or cancel it." })
})

/** Locks a conversation and the runs that it has open, unless a worker holds one. */
export const lockIdleConversation: (
  sql: SqlClient,
  caller: Caller,
  id: string
) => Effect.Effect<Keyed & { readonly openRuns: ReadonlyArray<Keyed> }, NotFound | Conflict | SqlError> =
  Effect.fnUntraced(function* (sql, caller, id) {
    const { key } = yield* found(
      "conversation",
      sql<Keyed>`select key from spec_agents_conversations where ${own(sql, caller, id)} for no key update`
    )
    return { key, openRuns: yield* lockIdleRuns(sql, caller, sql`conversation_key = ${key}`) }
  })

// Above READ COMMITTED, a transaction cannot lock a run that the heartbeat has changed since it began. So a write's
// transaction locks the conversation instead. Whoever takes a run from its worker rewrites that row first, which waits
// for such a transaction, or else fails it.

const conversationOf = (sql: SqlClient, run: Fragment) =>
  sql`key = (select conversation_key from spec_agents_runs where ${run})`

/** Keeps the run that meets this condition from changing hands. */
export const lockConversation = (sql: SqlClient, run: Fragment): Statement<object> =>
  sql`select 1 from spec_agents_conversations where ${conversationOf(sql, run)} for no key update`

/**
 * The same lock, as a condition of the statement that needs it. That statement still reads from before any wait for
 * the lock. So the condition fails if the row has been rewritten meanwhile, which gives it a new `xmin`.
 */
export const locksUnchanged = (sql: SqlClient, run: Fragment): Fragment => sql`
  exists (
    select from spec_agents_conversations
    where ${conversationOf(sql, run)} and xmin = (select xmin from spec_agents_conversations where ${conversationOf(sql, run)})
    for no key update)`

/** Comes before taking that run from its worker. */
export const fence = (sql: SqlClient, run: Fragment): Effect.Effect<unknown, SqlError> =>
  sql`update spec_agents_conversations set updated_at = updated_at where ${conversationOf(sql, run)}`
