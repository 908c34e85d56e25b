// A process of the app, for kills.test.ts. It is sent its refunds, and reports each one that is answered.
import { once } from "node:events"
import { Layer } from "effect"
import { CursorKey, PromiseMount } from "effect-spec-agents"
import { Store } from "effect-spec-agents/store"
import { Tenancy } from "../src/Access.ts"
import { specs } from "../src/Billing.ts"
import { Payments } from "../src/Payments.ts"
import { RefundInvoice } from "../src/Refunds.ts"

export interface Work {
  readonly databaseUrl: string
  readonly paymentsUrl: string
  readonly tenantId: string
  readonly invoices: Array<number>
  readonly cents: number
}

process.on("disconnect", () => process.exit())
const sent = once(process, "message")
process.send!("ready")
const { databaseUrl, paymentsUrl, tenantId, invoices, cents }: Work = (await sent)[0]

const store = Store.layerPostgres({ url: databaseUrl, migrate: false })
const app = PromiseMount.make(
  specs,
  Layer.provideMerge(Tenancy, [store, Payments.layer(paymentsUrl), CursorKey.layerRandom])
)
const principal = { id: "maya", tenantId, role: "manager" }

const work = async () => {
  for (let id = invoices.shift(); id !== undefined; id = invoices.shift()) {
    process.send!({ id, isDone: false })
    // Both tenants use the same keys.
    await app.dispatch(RefundInvoice, { id, cents }, { principal, idempotencyKey: `refund-${id % 1000}` })
    process.send!({ id, isDone: true })
  }
}
await Promise.all([work(), work(), work(), work()])
await app.dispose()
process.disconnect()
