import { Layer } from "effect"
import { Agent, PrincipalResolver, SpecCapability } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { Models } from "effect-spec-agents/models"
import { Store } from "effect-spec-agents/store"
import { script } from "./script"
import { prisma } from "./session"
import { specs } from "./specs"

const Support = Agent.make("support", {
  systemPrompt: "You help a shop's customer with their orders. Search the help centre before you state a policy.",
  capabilities: [SpecCapability.make(specs)]
})

// With this, a run goes on by itself once staff have decided, with the rights that its customer has then.
const Users = PrincipalResolver.layer(async ({ id }) => {
  const principal = await prisma.user.findUnique({ where: { id } })
  return principal ? { principal } : undefined
})

const app = App.make({
  specs,
  agents: [Support],
  layer: Layer.provideMerge(Layer.merge(specs.layer, Users), Store.layerConfig({ schema: "agents" })),
  model: process.env.MODEL ? Models.layerConfig : script.layer
})

export const agent = App.mount(app, { basePath: "/api/agent", name: "shop" })
