import { Effect, Layer } from "effect"
import { SpecRegistry } from "effect-spec-agents"
import { App } from "effect-spec-agents/app"
import { Store } from "effect-spec-agents/store"
import { Cluster } from "effect-spec-agents/workflows"
import { IsStaff, serverArgumentsFor } from "./src/Access.ts"
import * as Airline from "./src/Airline.ts"
import { ModelLive, suggestions } from "./src/Model.ts"
import * as Schedules from "./src/Schedules.ts"
import { NotificationsLive } from "./src/Webhook.ts"
import { AuthenticationLive, ResolverLive } from "./src/SignIn.ts"

// With CLUSTER=host:port, this process is one node of several.
const NodeLive = Layer.unwrap(Effect.map(Cluster.config, (options) => (options ? Cluster.layer(options) : Layer.empty)))

export default App.make({
  specs: SpecRegistry.make(...Airline.specs.specs, ...Schedules.specs.specs),
  agents: [Airline.Desk],
  layer: Layer.provideMerge(
    Layer.mergeAll(Airline.layerConfig, Layer.provideMerge(Schedules.layer, ResolverLive), NodeLive, NotificationsLive),
    Store.layerConfig()
  ),
  model: ModelLive,
  authentication: AuthenticationLive,
  // An MCP client is a model. A program that calls over HTTP says whom it means, and the permissions check that.
  serverArguments: (principal, surface) => (surface === "mcp" ? serverArgumentsFor(principal) : {}),
  http: { title: "The airline desk" },
  mcp: { name: "airline" },
  console: { prompts: { desk: suggestions } },
  audit: { permission: IsStaff },
  oversight: { permission: IsStaff },
  notifications: { permission: IsStaff },
  spend: { permission: IsStaff }
})
