import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { Presence } from "../connection/lifeline.ts"
import { isHeld } from "../query/locks.ts"
import { standalone, transaction } from "../query/statements.ts"

/** How long a node may have no session before it counts as gone. One that is alive has connected again by then. */
const graceMillis = 1000

/**
 * Ends the leases of nodes whose connections have all closed, so that their runs need not wait them out. A node is gone
 * once two looks, `graceMillis` apart, have found it absent. That only makes a run due: the epoch keeps a takeover safe.
 */
export const endLeasesOfGoneNodes = (sql: SqlClient, { isPooled }: Presence): Effect.Effect<void> => {
  let absentSince = new Map<string, number>()

  // A run that an earlier release has claimed still names the node before.
  const hasAbsentHolder = (now: number) => sql`
    ${isHeld(sql, { now })} and holder_epoch = epoch and holder is not null
    and holder <> all (array(select split_part(coalesce(application_name, ''), '#', 1) from pg_stat_activity))`

  const look = Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    const absent = yield* sql<{ holder: string }>`
      select distinct holder from spec_agents_runs where not is_attended and ${hasAbsentHolder(now)}`
    // The answer may have been long in coming, and a node is not known to have been absent meanwhile.
    const seenAt = yield* Clock.currentTimeMillis
    absentSince = new Map(absent.map(({ holder }) => [holder, absentSince.get(holder) ?? seenAt]))
    const gone = [...absentSince].filter(([, since]) => now - since >= graceMillis).map(([holder]) => holder)
    // Behind a pooler, a node between two transactions has no session.
    if (gone.length === 0 || (yield* isPooled)) return
    yield* Effect.logWarning(
      `The leases of ${gone.join(" and ")} are ended, since PostgreSQL has no connection from there.`
    )
    yield* transaction(sql)(sql`
      update spec_agents_runs set lease_until = ${now} where key = any (array(
        select key from spec_agents_runs where holder = any (${gone}::text[]) and ${hasAbsentHolder(now)}
        for no key update skip locked))`)
  })

  // While the database is away, every node is absent. Leases also run out by themselves, so recovery goes on regardless.
  return standalone(look).pipe(
    Effect.onError(() => Effect.sync(() => absentSince.clear())),
    Effect.ignore({ log: "Debug" })
  )
}
