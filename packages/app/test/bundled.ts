// An app as its author would bundle it. It writes a row through an agent, on whichever store the environment names.
import { Layer, Logger, Effect, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Permission, ServiceSpec, SpecRegistry } from "effect-spec-agents"
import { Agent, SpecCapability } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { Store } from "effect-spec-agents/store"
import { scriptedModel } from "effect-spec-agents/testing"

class Claim extends ServiceSpec<Claim>()("claim", {
  description: "Take the next seat.",
  presenter: Schema.Struct({ seat: Schema.Int })
})
  .permissions(Permission.SignedIn)
  .service(() =>
    SqlClient.use((sql) =>
      sql`create table if not exists seats (seat serial)`.pipe(
        Effect.andThen(sql<{ seat: number }>`insert into seats default values returning seat`),
        Effect.map(([row]) => row!)
      )
    )
  ) {}

const specs = SpecRegistry.make(Claim)
const Usher = Agent.make("usher", { capabilities: [SpecCapability.make(specs)] })
const agent = App.mount(
  App.make({
    specs,
    agents: [Usher],
    layer: specs.layer.pipe(Layer.provideMerge(Store.layerConfig()), Layer.provideMerge(Logger.layer([]))),
    model: scriptedModel([{ calls: [{ name: "claim" }] }, "Seated."]).layer
  })
)

const main = async () => {
  const asAda = { principal: { id: "ada" } }
  const { runId, approvals } = await agent.run(Usher, "A seat, please.", asAda)
  await agent.decide(approvals[0]!.id, { approve: true }, asAda)
  const { text } = await agent.resume(Usher, runId, asAda)
  console.log(text, "Next:", (await agent.dispatch(Claim, {}, asAda)).seat)
}

main()
  .catch((error) => console.log(error.message))
  .finally(agent.dispose)
