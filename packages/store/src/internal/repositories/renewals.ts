import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Request from "effect/Request"
import * as RequestResolver from "effect/RequestResolver"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { LeaseLost, type RunRepository } from "#agent"
import type { Presence } from "../connection/lifeline.ts"
import { toText } from "../query/columns.ts"
import { isStillRunning } from "../query/locks.ts"
import { heldBy, raiseLease } from "./commit.ts"
import { scoped, transaction } from "../query/statements.ts"

/** Whether the lease was raised. */
class Renewal extends Request.Class<
  { tenant: string; owner: string; run: string; held_at: number; millis: number },
  boolean,
  SqlError
> {}

/**
 * Renewals that come together are one statement, so that a thousand runs cost little more than one. That statement
 * has the `leases` client to itself, and waits for no lock. A run that it misses is asked about alone.
 */
export const renewals = (sql: SqlClient, leases: SqlClient, presence: Presence | undefined): RunRepository["renew"] => {
  // In both, the transaction has its connection before the time is taken, however long that took.
  const together = RequestResolver.make<Renewal>(
    Effect.fnUntraced(function* (entries) {
      const asked = JSON.stringify(entries.map(({ request }, place) => ({ ...request, place })))
      const rows = yield* transaction(leases)(
        Effect.flatMap(
          Clock.currentTimeMillis,
          (now) => leases<{ place: number }>`
            update spec_agents_runs set lease_until = greatest(lease_until, ${now}::float8 + millis)
            from json_to_recordset(${asked}::text::json)
                as asked (place int, tenant text, owner text, run text, held_at int, millis float8),
              lateral (
                select key as free from spec_agents_runs
                where id = run and tenant_id = tenant and owner_id = owner and ${isStillRunning(leases)}
                  and epoch = held_at
                for no key update skip locked) held
            where key = free returning place`
        )
      )
      const renewed = new Set(rows.map(({ place }) => place))
      entries.forEach((entry, place) => entry.completeUnsafe(Exit.succeed(renewed.has(place))))
    })
  )

  return (run, millis) =>
    scoped(
      Effect.fnUntraced(function* (caller) {
        const { tenant, owner } = caller
        if (presence) yield* presence.stayFor(millis)
        const renewal = new Renewal({ tenant, owner, run: toText(run.id), held_at: run.epoch, millis })
        if (yield* Effect.orElseSucceed(Effect.request(renewal, together), () => false)) return
        const [held] = yield* transaction(sql)(
          Effect.flatMap(
            Clock.currentTimeMillis,
            (now) => sql`
              update spec_agents_runs set ${raiseLease(sql, now + millis)} where ${heldBy(sql, caller, run)} returning 1`
          )
        )
        if (!held) return yield* new LeaseLost()
      })
    )
}
