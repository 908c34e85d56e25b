import type { PgClient } from "@effect/sql-pg/PgClient"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Presence } from "./lifeline.ts"

/** Several times within the wait after which other nodes take an absent one for dead. */
const lookMillis = 200

/** Keeps a node that holds runs in PostgreSQL's list of sessions, by opening the leases' connection again if it breaks. */
export const stayPresent: (
  leases: PgClient,
  about: Omit<Presence, "stayFor">
) => Effect.Effect<Presence, never, Scope> = Effect.fnUntraced(function* (leases, about) {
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

  return { ...about, stayFor: (millis) => Effect.sync(() => (until = Math.max(until, performance.now() + millis))) }
})
