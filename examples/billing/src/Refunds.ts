import { eq, sql } from "drizzle-orm"
import { Schema } from "effect"
import { Async, ServiceSpec, ServiceValidationError } from "effect-spec-agents"
import { IsManager, IsStaff } from "./Access.ts"
import { Invoice, lockInvoice } from "./Invoices.ts"
import { Declined, Payments } from "./Payments.ts"
import { Db, Id, invoices, refunds } from "./Tables.ts"

const refundedBy = (cents: number) => ({ refundedCents: sql`${invoices.refundedCents} + ${cents}` })

export class RefundInvoice extends ServiceSpec<RefundInvoice>()("refund_invoice", {
  description: "Pay back some or all of a paid invoice.",
  route: { method: "POST", path: "/invoices/:id/refunds" },
  reads: { id: Id, cents: Schema.Int.check(Schema.isGreaterThan(0)) },
  errors: [Declined],
  presenter: Schema.Struct({
    invoiceId: Schema.Int,
    cents: Schema.Int,
    state: Schema.String,
    receipt: Schema.NullOr(Schema.String)
  })
})
  .instance(({ id }) => lockInvoice(id))
  .permissions(IsStaff)
  .subject("invoice", ({ instance }) => instance.id)
  .validate(({ args, instance: { cents, refundedCents } }) =>
    args.cents > cents - refundedCents
      ? ServiceValidationError.at(["cents"], `At most ${cents - refundedCents} can still be refunded.`)
      : undefined
  )
  .precondition({
    code: "not_paid",
    reason: "Only a paid invoice can be refunded.",
    holds: ({ instance }) => instance.status === "paid"
  })
  .approval({ by: IsManager })
  .preview({ presenter: Invoice })
  .outside({
    // The amount is reserved before the provider is asked, so two refunds cannot both take the last of it.
    intent: ({ args: { id, cents }, call }) =>
      Db.use(async (db) => {
        await db.insert(refunds).values({ key: call.idempotencyKey, invoiceId: id, cents, state: "pending" })
        await db.update(invoices).set(refundedBy(cents)).where(eq(invoices.id, id))
      }),
    find: (key) => Db.use(async (db) => (await db.select().from(refunds).where(eq(refunds.key, key)).for("update"))[0]),
    state: (refund) => refund.state,
    call: (refund) =>
      Async.use({ payments: Payments }, ({ payments }, { signal }) => payments.refund(refund.key, refund, signal)),
    settle: ({ key }, receipt) =>
      Db.use((db) => db.update(refunds).set({ state: "settled", receipt }).where(eq(refunds.key, key))),
    refused: ({ key, invoiceId, cents }) =>
      Db.use(async (db) => {
        await db.update(refunds).set({ state: "refused" }).where(eq(refunds.key, key))
        await db.update(invoices).set(refundedBy(-cents)).where(eq(invoices.id, invoiceId))
      })
  }) {}
