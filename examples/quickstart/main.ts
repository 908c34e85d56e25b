import { Effect, Layer, Schema } from "effect"
import { Permission, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, SpecCapability } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { toolCallingModel } from "effect-spec-agents/testing"

const orders = [
  { id: "A1", ownerId: "ada", status: "open", email: "ada@example.com" },
  { id: "B2", ownerId: "bob", status: "open", email: "bob@example.com" }
]

class CancelOrder extends ServiceSpec<CancelOrder>()("cancel_order", {
  description: "Cancel one of the customer's orders.",
  reads: { id: Schema.String }, // the arguments
  presenter: Schema.Struct({ id: Schema.String, status: Schema.String }) // the fields that the caller gets
})
  .instance(({ id }) => orders.find((order) => order.id === id))
  .permissions(Permission.row(({ instance, principal }) => instance.ownerId === principal.id))
  .service(({ instance }) => Effect.sync(() => Object.assign(instance, { status: "cancelled" }))) {}

const specs = SpecRegistry.make(CancelOrder)
const Support = Agent.make("support", { capabilities: [SpecCapability.make(specs)] })

// A script stands in for the model. It tries to cancel both orders, and then repeats what it was told.
const model = toolCallingModel(["B2", "A1"].map((id) => ({ name: "cancel_order", arguments: { id } }))).layer
const layer = Layer.provideMerge(specs.layer, [AgentStore.layerMemory, Transactor.layerNone])
const app = App.mount(App.make({ specs, agents: [Support], model, layer }))

const asAda = { principal: { id: "ada" } }
const { runId, approvals } = await app.run(Support, "Cancel orders B2 and A1.", asAda)
for (const approval of approvals) {
  console.log("Approving", approval.tool, approval.arguments)
  await app.decide(approval.id, { approve: true }, asAda)
}
console.log((await app.resume(Support, runId, asAda)).text)
await app.dispose()
