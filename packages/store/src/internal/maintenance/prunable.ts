import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import { withSubRuns } from "../repositories/approvals.ts"
import { cancel } from "../repositories/cancellation.ts"
import { closeLapsed, isOpenApproval } from "../repositories/closing.ts"
import { isOpen } from "../query/locks.ts"
import { isUndeliverable } from "../repositories/outbox.ts"
import type { Keyed } from "../repositories/rows.ts"
import { transaction } from "../query/statements.ts"

/** A run without a worker may be on its way to another, so it gets this long whatever age the operator names. */
const abandonedMillis = Duration.toMillis("7 days")

/**
 * The condition for an open run that nobody has come back to since `before`: it stopped at the step limit, all its
 * approvals have lapsed, or it lost its worker long ago. A run that is part of other work goes with that.
 */
const isStale = (sql: SqlClient, before: number, now: number): Fragment => {
  const isIdleSince = (time: number) => sql`created_at <= ${time} and not exists (
    select from spec_agents_steps where run_key = spec_agents_runs.key and created_at > ${time})`
  const lastExpiry = sql`(
    select max(expires_at) from spec_agents_approvals
    where run_key = any (array(${withSubRuns(sql, sql`select spec_agents_runs.key`)})))`
  return sql`(${isOpen(sql)} and master is null and ${isIdleSince(before)} and case status
    when 'step_limit' then true
    when 'awaiting_approval' then ${lastExpiry} <= ${now}
    else lease_until <= ${now - abandonedMillis} and ${isIdleSince(now - abandonedMillis)} end)`
}

/** A parent or workflow that has yet to take a run's answer would start it afresh if it were gone. */
const isAwaited = (sql: SqlClient): Fragment => sql`(master is not null and (
  exists (
    select from spec_agents_conversations c join spec_agents_runs parent on parent.key = c.parent_key
    where c.key = spec_agents_runs.conversation_key and ${isOpen(sql)})
  or id in (
    select s.run_id from spec_agents_workflow_executions e join spec_agents_workflow_steps s on s.execution_key = e.key
    where e.ended_at is null and s.status in ('running', 'waiting') and s.run_id is not null)))`

export interface Prunable {
  /** Ends what is to be deleted, which gives its approvals their closing records. */
  readonly end: Effect.Effect<void, SqlError>
  /** The rows to delete after that, by table. In a dry run, they include those that `end` would have ended. */
  readonly rows: Readonly<Record<string, Fragment>>
}

/** The runs that began by `before` and are over, and likewise the approvals outside runs, undeliverable notifications and abandoned routines. */
export const prunable = (sql: SqlClient, before: number, now: number, dryRun: boolean): Prunable => {
  const stale = isStale(sql, before, now)
  const hasEnded = sql`(not ${isOpen(sql)} or ${dryRun ? stale : sql`false`})`
  const hasLapsed = sql`(expires_at <= ${now} and ${dryRun ? sql`true` : sql`not ${isOpenApproval(sql)}`})`
  return {
    end: Effect.gen(function* () {
      yield* closeLapsed(sql, sql`true`)
      for (const { key } of yield* sql<Keyed>`select key from spec_agents_runs where ${stale}`)
        yield* transaction(sql)(cancel(sql, sql`key = ${key} and ${stale}`))
    }),
    rows: {
      runs: sql`created_at <= ${before} and ${hasEnded} and not ${isAwaited(sql)}`,
      approvals: sql`run_key is null and created_at <= ${before} and (status = 'used' or ${hasLapsed})`,
      notifications: sql`created_at <= ${before} and ${isUndeliverable(sql, now)}`,
      routines: sql`is_abandoned and next_at is null and fired_at <= ${before}`
    }
  }
}
