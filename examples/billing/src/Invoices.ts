import { eq } from "drizzle-orm"
import { Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Paging, SelectorSpec, ServiceSpec } from "effect-spec-agents"
import { IsStaff } from "./Access.ts"
import { Db, Id, invoices, statuses } from "./Tables.ts"

const Status = Schema.Literals(statuses)

export const Invoice = Schema.Struct({
  id: Schema.Int,
  customerId: Schema.Int,
  status: Status,
  cents: Schema.Int,
  refundedCents: Schema.Int
})

export const lockInvoice = (id: number) =>
  Db.use(async (db) => (await db.select().from(invoices).where(eq(invoices.id, id)).for("update"))[0])

export class ListInvoices extends SelectorSpec<ListInvoices>()("list_invoices", {
  kind: "list",
  paging: "cursor",
  description: "Invoices, newest first.",
  route: { method: "GET", path: "/invoices" },
  filters: { status: Status, customerId: Id },
  sorts: ["id", "cents"],
  defaultOrdering: ["-id"],
  presenter: Invoice
})
  .selector(({ status, customerId }) =>
    SqlClient.useSync((sql) =>
      Paging.cursorFromSql(
        sql<typeof Invoice.Type>`
          select id, customer_id as "customerId", status, cents, refunded_cents as "refundedCents" from invoices`,
        { key: "id", filters: { status, customerId } }
      )
    )
  )
  .permissions(IsStaff) {}

export class VoidInvoice extends ServiceSpec<VoidInvoice>()("void_invoice", {
  description: "Void an invoice that has not been paid.",
  reads: { id: Id },
  presenter: Invoice
})
  .instance(({ id }) => lockInvoice(id))
  .permissions(IsStaff)
  .subject("invoice", ({ instance }) => instance.id)
  .precondition({
    code: "not_open",
    reason: "Only an open invoice can be voided.",
    holds: ({ instance }) => instance.status === "open"
  })
  .preview()
  .service(({ instance: { id } }) =>
    Db.use(async (db) => (await db.update(invoices).set({ status: "void" }).where(eq(invoices.id, id)).returning())[0]!)
  ) {}
