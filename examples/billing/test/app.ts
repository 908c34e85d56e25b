import { Effect, Layer } from "effect"
import { CursorKey } from "effect-spec-agents"
import { Approvers, DecideApproval, ListApprovals } from "effect-spec-agents/agent"
import { layerPrincipal } from "effect-spec-agents/testing"
import * as Billing from "../src/Billing.ts"
import { script } from "../src/Script.ts"
import { StandInProvider } from "../src/StandInProvider.ts"
import { database, Owner } from "./deployment.ts"

export const model = script(1000)

/** The stand-in provider loses its first answer to a refund of this amount. */
export const lostCents = 777

export const TestApp = Layer.mergeAll(
  Approvers.layer([Billing.Assistant]),
  ListApprovals.layer,
  DecideApproval.layer,
  model.layer
).pipe(
  Layer.provideMerge(Billing.layer),
  Layer.provideMerge([
    database,
    CursorKey.layerRandom,
    StandInProvider.layer(({ cents }, isRepeat) => {
      if (cents === lostCents && !isRepeat) throw new Error("The answer is lost.")
    })
  ])
)

export const clerk = (tenantId: string) => ({ id: "sam", tenantId, role: "clerk" })
export const manager = (tenantId: string) => ({ id: "maya", tenantId, role: "manager" })
export const asClerk = (tenantId: string) => Effect.provide(layerPrincipal(clerk(tenantId)))
export const asManager = (tenantId: string) => Effect.provide(layerPrincipal(manager(tenantId)))

let lastId = 1000

/** A new tenant with a customer and three invoices of 500,000 cents, so that no test sees another's records. */
export const newTenant = Effect.fnUntraced(function* (status: "open" | "paid" = "paid") {
  const [sql, customer] = [yield* Owner, (lastId += 10)]
  const [id, invoices] = [`tenant-${customer}`, [customer + 1, customer + 2, customer + 3] as const]
  yield* sql`insert into members values (${id}, 'sam', 'clerk'), (${id}, 'maya', 'manager')`
  yield* sql`insert into customers values (${id}, ${customer}, ${id}, 'old@shop.example', '555-0100')`
  for (const invoice of invoices)
    yield* sql`insert into invoices values (${id}, ${invoice}, ${customer}, ${status}, 500000)`
  return { id, customer, invoices }
})

export const paymentsFor = (invoice: number) =>
  StandInProvider.useSync(({ paid }) =>
    [...paid.values()].filter(({ invoiceId }) => invoiceId === invoice).map(({ cents }) => cents)
  )
