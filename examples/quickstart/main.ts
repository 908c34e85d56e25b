import { Console, Effect, Layer, Schema } from "effect"
import { FieldMarking, Permission, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, SpecCapability } from "effect-spec-agents/agent"
import { Models } from "effect-spec-agents/models"
import { scriptedModel } from "effect-spec-agents/testing"
import { AgentDeps } from "effect-spec-agents/tools"

const orders = [
  { id: "A1", ownerId: "me", status: "open", email: "me@example.com" },
  { id: "B2", ownerId: "someone-else", status: "open", email: "else@example.com" }
]

// One declaration: arguments, output, row lookup, permissions and the write.
class CancelOrder extends ServiceSpec<CancelOrder>()("cancel_order", {
  description: "Cancel one of the customer's orders.",
  reads: { id: Schema.String },
  presenter: Schema.Struct({ id: Schema.String, status: Schema.String, email: FieldMarking.hidden(Schema.String) })
})
  .instance(({ id }) => orders.find((order) => order.id === id))
  .permissions(Permission.row(({ instance, principal }) => instance.ownerId === principal.id))
  .service(({ instance }) => Effect.sync(() => Object.assign(instance, { status: "cancelled" }))) {}

const specs = SpecRegistry.make(CancelOrder)

const Support = Agent.make("support", {
  systemPrompt: "You help customers with their orders.",
  capabilities: [SpecCapability.make(specs)]
})

// With no MODEL, a script stands in. It tries the other customer's order too.
const script = scriptedModel([
  { calls: ["B2", "A1"].map((id) => ({ name: "cancel_order", arguments: { id } })) },
  ({ results }) => ["The scripted model was told:", ...results.map(({ result }) => JSON.stringify(result))].join("\n")
])

const program = Effect.gen(function* () {
  let run = yield* Support.handle("Cancel orders B2 and A1.")
  // A write waits for a person, and only once every check has passed.
  while (run.status === "awaiting_approval") {
    for (const approval of run.approvals) {
      yield* Console.log("Approving", approval.tool, approval.arguments)
      yield* Support.decide(approval.id, { approve: true })
    }
    run = yield* Support.resume(run.runId)
  }
  yield* Console.log(run.text)
})

program.pipe(
  Effect.provide([
    AgentDeps.layer({ user: { id: "me" } }),
    process.env.MODEL ? Models.layerConfig : script.layer,
    AgentStore.layerMemory,
    specs.layer.pipe(Layer.provide(Transactor.layerNone))
  ]),
  Effect.runPromise
)
