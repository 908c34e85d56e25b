import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import { withSubRuns } from "./approvals.ts"
import { cancel } from "./cancellation.ts"
import { isOpen } from "./locks.ts"
import type { Keyed } from "./rows.ts"
import { transaction } from "./statements.ts"

/** A run without a worker may be on its way to another, so it gets this long whatever age the operator names. */
const abandonedMillis = Duration.toMillis("7 days")

/**
 * The condition for an open run that nobody has come back to since `before`: it stopped at the step limit, all its
 * approvals have lapsed, or it lost its worker long ago. A run that is part of other work goes with that.
 */
export const isStale = (sql: SqlClient, before: number, now: number): Fragment => {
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

/** Each in a transaction of its own, which checks again that it is stale. */
export const cancelAll: (sql: SqlClient, stale: Fragment) => Effect.Effect<void, SqlError> = Effect.fnUntraced(
  function* (sql, stale) {
    for (const { key } of yield* sql<Keyed>`select key from spec_agents_runs where ${stale}`)
      yield* transaction(sql)(cancel(sql, sql`key = ${key} and ${stale}`))
  }
)
