import type { PgClient } from "@effect/sql-pg/PgClient"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { SqlError } from "effect/sql/SqlError"
import type { Client } from "./client.ts"
import type { Presence } from "./lifeline.ts"

/** Several times within the wait after which other nodes take an absent one for dead. */
const lookMillis = 200

/** A proxy may rename its sessions, and a login role may be denied their list. */
const findsItself = (sql: Client, node: string) =>
  sql`select from pg_stat_activity where starts_with(application_name, ${node})`.pipe(
    Effect.map((sessions) => sessions.length > 0),
    Effect.orElseSucceed(() => false)
  )

/**
 * Keeps a node that holds runs in PostgreSQL's list of sessions, by opening the leases' connection again if it breaks.
 * A node has no presence where that list would not show that it is alive.
 */
export const stayPresent: (
  sql: Client,
  leases: PgClient,
  node: string
) => Effect.Effect<Presence | undefined, SqlError, Scope> = Effect.fnUntraced(function* (sql, leases, node) {
  if ((yield* sql.isPooled) || !(yield* findsItself(sql, node))) return undefined
  let until = -Infinity

  const look = Effect.gen(function* () {
    if (performance.now() > until) return
    const { idle, used } = yield* leases.poolStats
    if (idle + used === 0) yield* Effect.ignore(leases`select 1`)
  })

  // Sockets keep real time, whatever the app's clock.
  yield* Effect.forever(Effect.delay(look, lookMillis)).pipe(
    Effect.provideService(Clock.Clock, Clock.Clock.defaultValue()),
    Effect.withTracerEnabled(false),
    Effect.forkScoped
  )

  const stayFor = (millis: number) => Effect.sync(() => void (until = Math.max(until, performance.now() + millis)))
  return { node, isPooled: sql.isPooled, stayFor }
})
