import { Layer } from "effect"
import { SpecRegistry } from "effect-spec-agents"
import { Agent, BudgetGate, Memory, Plan, SpecCapability } from "effect-spec-agents/agent"
import { ResultCache } from "effect-spec-agents/middleware"
import { Members, Tenancy } from "./Access.ts"
import { GetCustomer, UpdateCustomer } from "./Customers.ts"
import { ListInvoices, VoidInvoice } from "./Invoices.ts"
import { migrate } from "./Migration.ts"
import { RefundInvoice } from "./Refunds.ts"

export const specs = SpecRegistry.make(ListInvoices, VoidInvoice, GetCustomer, UpdateCustomer, RefundInvoice)

export const Allowance = BudgetGate.make({ name: "allowance", tokens: 2_000_000, per: "principal", period: "month" })

export const Assistant = Agent.make("assistant", {
  systemPrompt: "You help a company's staff with its invoices and customers. Amounts are in cents.",
  capabilities: [SpecCapability.make(specs), Memory.make(), ResultCache.make({ tools: ["get_customer"] }), Allowance]
})

/** Gathers several changes for one approval. It has no refunds, since a payment cannot be part of a transaction. */
export const Planner = Agent.make("planner", {
  systemPrompt: "You tidy a company's invoices and customers. Amounts are in cents.",
  capabilities: [
    SpecCapability.make(SpecRegistry.make(ListInvoices, VoidInvoice, GetCustomer, UpdateCustomer)),
    Plan.make(),
    Allowance
  ]
})

/** It needs a store, `Payments` and a `CursorKey`. */
export const layer = Layer.merge(specs.layer, Members).pipe(
  Layer.provideMerge(Tenancy),
  Layer.provide(Layer.effectDiscard(migrate))
)
