import { and, eq, sql } from "drizzle-orm"
import { Effect, Layer, Schedule, Schema } from "effect"
import { completeIntent, Permission, Principal, SelectorSpec } from "effect-spec-agents"
import { RefundInvoice } from "./Refunds.ts"
import { Db, members, refunds } from "./Tables.ts"

/** A spec, so that it runs under row security. No surface serves it. */
class PendingKeys extends SelectorSpec<PendingKeys>()("pending_keys", {
  kind: "one",
  description: "The keys of refunds that have been pending for a while.",
  reads: { seconds: Schema.Natural },
  presenter: Schema.Struct({ pending: Schema.Array(Schema.Struct({ key: Schema.String })) })
})
  .selector(({ seconds }) =>
    Db.use(async (db) => {
      const isOld = sql`created_at <= now() - make_interval(secs => ${seconds})`
      return { pending: await db.query.refunds.findMany({ where: and(eq(refunds.state, "pending"), isOld) }) }
    })
  )
  .permissions(Permission.SignedIn) {}

/** Completes every tenant's refunds whose caller has not come back for that many seconds. */
export const completePending = Effect.fnUntraced(function* (seconds: number) {
  for (const { tenantId } of yield* Db.use((db) => db.selectDistinct({ tenantId: members.tenantId }).from(members))) {
    yield* Effect.gen(function* () {
      const { pending } = yield* PendingKeys.dispatch({ seconds })
      for (const { key } of pending) yield* Effect.ignore(completeIntent(RefundInvoice, key), { log: true })
    }).pipe(Effect.provide(Principal.layer({ id: "pending-refunds", tenantId })))
  }
}, Effect.provide(PendingKeys.layer))

/** Does so once a minute. */
export const PendingRefundsJob = completePending(60).pipe(
  Effect.ignoreCause({ log: true }),
  Effect.schedule(Schedule.spaced("1 minute")),
  Effect.forkScoped,
  Layer.effectDiscard
)
