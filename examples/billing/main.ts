import { NodeRuntime } from "@effect/platform-node"
import { Console, Effect, Layer } from "effect"
import { CursorKey } from "effect-spec-agents"
import type { Run } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { AgentDeps } from "effect-spec-agents/tools"
import * as Billing from "./src/Billing.ts"
import { UpdateCustomer } from "./src/Customers.ts"
import { ListInvoices } from "./src/Invoices.ts"
import { RefundInvoice } from "./src/Refunds.ts"
import { script } from "./src/Script.ts"
import { StandInProvider } from "./src/StandInProvider.ts"

const { Assistant, Planner } = Billing

const as = (id: string, tenantId: string, role: string) =>
  Effect.provide(AgentDeps.layer({ user: { id, tenantId, role } }))
const [sam, maya, otherSam] = [as("sam", "acme", "clerk"), as("maya", "acme", "manager"), as("sam", "globex", "clerk")]

const say = (line: string) => Console.log(`  ${line}`)

/** Prints the fields that a paused run would change, and gives its approval's id. */
const showPreview = Effect.fnUntraced(function* ({ approvals: [approval] }: Run) {
  if (!approval?.preview) return yield* Effect.die(new Error("The run did not pause with a preview."))
  for (const { summary, before, after } of approval.preview.changes) {
    for (const [field, value] of Object.entries(after ?? {})) {
      if (before?.[field] !== value) yield* say(`${summary} ${after?.id}: ${field} ${before?.[field]} -> ${value}`)
    }
  }
  return approval.id
})

const lists = Effect.gen(function* () {
  yield* Console.log("\nTwo tenants each have a user sam. The query names no tenant.")
  const ids = ({ items }: { items: ReadonlyArray<{ id: number }> }) => items.map(({ id }) => id).join(", ")
  const first = yield* ListInvoices.dispatch({ limit: 2 }).pipe(sam)
  const second = yield* ListInvoices.dispatch({ limit: 2, cursor: first.nextCursor ?? "" }).pipe(sam)
  yield* say(`acme: ${ids(first)}, and on the next page ${ids(second)}`)
  yield* say(`globex: ${ids(yield* ListInvoices.dispatch({}).pipe(otherSam))}`)
})

const update = Effect.gen(function* () {
  yield* Console.log("\nEach of them removes the phone of acme's customer.")
  const removePhone = Effect.match(UpdateCustomer.dispatch({ id: 1, phone: null }), {
    onSuccess: (customer) => JSON.stringify(customer),
    onFailure: ({ message }) => message
  })
  yield* say(`globex: ${yield* removePhone.pipe(otherSam)}`)
  yield* say(`acme: ${yield* removePhone.pipe(sam)}`)
})

const refund = Effect.gen(function* () {
  yield* Console.log("\nSam asks the assistant for a refund, which needs a manager.")
  const asked = yield* Assistant.handle("Refund 5000 cents of invoice 101").pipe(sam)
  yield* Assistant.decide(yield* showPreview(asked), { approve: true }).pipe(maya)

  yield* Console.log("Maya approves, but then refunds 1000 cents herself. So she is asked again.")
  yield* RefundInvoice.dispatch({ id: 101, cents: 1000 }).pipe(maya)
  const again = yield* Assistant.resume(asked.runId).pipe(sam)
  yield* Assistant.decide(yield* showPreview(again), { approve: true }).pipe(maya)

  yield* Console.log("She approves that too.")
  yield* say((yield* Assistant.resume(asked.runId).pipe(sam)).text)
  for (const { receipt, cents } of (yield* StandInProvider).paid.values()) {
    yield* say(`The stand-in provider paid ${cents} cents as ${receipt}.`)
  }
})

const plan = Effect.gen(function* () {
  yield* Console.log("\nSam has three changes planned, and approves them as one.")
  const steps = "Set the email of customer 1 to pay@harbour.example; void invoice 103; void invoice 104"
  const asked = yield* Planner.handle(`${steps}; apply the plan`)
  yield* Planner.decide(yield* showPreview(asked), { approve: true })
  yield* Planner.resume(asked.runId)
  const { items } = yield* ListInvoices.dispatch({ status: "void" })
  yield* say(`Void now: ${items.map(({ id }) => id).join(", ")}`)
}).pipe(sam)

const services = Layer.provideMerge(Billing.layer, [
  Store.layerEmbedded(),
  CursorKey.layerRandom,
  StandInProvider.layer(),
  script().layer
])

Console.log("The model is scripted, the payment provider is a stand-in, and the database is in memory.").pipe(
  Effect.andThen(Effect.provide(Effect.all([lists, update, refund, plan]), services)),
  NodeRuntime.runMain
)
