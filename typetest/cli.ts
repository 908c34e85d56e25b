// Each `@ts-expect-error` is an assertion: the type checker fails if the line under it ever compiles.
import { Context, Effect, Layer, Schema } from "effect"
import type { HttpRouter } from "effect/http/HttpRouter"
import { Permission, SelectorSpec, SpecRegistry } from "effect-spec-agents"
import { Agent, AgentStore, SpecCapability } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { Authentication } from "effect-spec-agents/http"
import { type ModelConfigError, Models } from "effect-spec-agents/models"
import { expectTypeOf } from "vitest"

class Project extends Context.Service<Project, { readonly key: string }>()("Project") {}
class Flags extends Context.Service<Flags, { readonly on: boolean }>()("Flags") {}

const declared = { kind: "one", description: "A key.", presenter: Schema.Struct({ key: Schema.String }) } as const

class Plain extends SelectorSpec<Plain>()("plain", declared)
  .selector(() => ({ key: "k" }))
  .permissions(Permission.SignedIn) {}

class Seeded extends SelectorSpec<Seeded>()("seeded", { ...declared, seeds: [Project] })
  .selector(() => Project.useSync((project) => project))
  .permissions(Permission.SignedIn) {}

const specs = SpecRegistry.make(Plain)
const layer = specs.layer
const withFlags = Layer.merge(layer, Layer.succeed(Flags, { on: true }))

App.make({ specs, layer })
// @ts-expect-error The specs' Layer is missing.
App.make({ specs, layer: Layer.empty })
// @ts-expect-error The Layer has a need of its own.
App.make({ specs, layer: Layer.merge(layer, Layer.effectDiscard(Flags)) })
// @ts-expect-error There is no such option.
App.make({ specs, layer, agent: [] })

App.make({ specs, layer, serverArguments: (_, surface) => (surface === "mcp" ? { plain: {} } : {}) })
// @ts-expect-error There is no such spec.
App.make({ specs, layer, serverArguments: () => ({ plan: {} }) })

App.make({ specs, layer: withFlags, isListed: ({ name }) => Flags.useSync(({ on }) => on && name === "plain") })
// @ts-expect-error `isListed` needs Flags.
App.make({ specs, layer, isListed: ({ name }) => Flags.useSync(({ on }) => on && name === "plain") })

const seeded = { specs: SpecRegistry.make(Seeded), layer: Seeded.layer }
App.make({ ...seeded, poolSeeds: Layer.succeed(Project, { key: "p" }) })
App.make({ ...seeded, callSeeds: ({ principal }) => Layer.succeed(Project, { key: principal.id }) })
const FlagsOn = Layer.succeed(Flags, { on: true })
App.make({
  ...seeded,
  poolSeeds: FlagsOn,
  callSeeds: ({ name }) => Layer.effect(Project, Effect.as(Flags, { key: name }))
})
// @ts-expect-error This is another seed.
App.make({ ...seeded, poolSeeds: Layer.succeed(Flags, { on: true }) })
// @ts-expect-error Nothing provides the seed.
App.make(seeded)
// @ts-expect-error This is another seed.
App.make({ ...seeded, callSeeds: ({ principal }) => Layer.succeed(Flags, { on: principal.id === "" }) })
// @ts-expect-error The seed needs Flags.
App.make({ ...seeded, callSeeds: ({ name }) => Layer.effect(Project, Effect.as(Flags, { key: name })) })

const settings = { systemPrompt: "", capabilities: [SpecCapability.make(specs)] }
const agents = [Agent.make("a", settings)]
const stored = Layer.merge(layer, AgentStore.layerMemory)
const hosted = App.make({ specs, agents, layer: stored, model: Models.layerConfig })
App.make({ specs, agents: [Agent.make("b", { ...settings, model: "openai:any" })], layer: stored })
// @ts-expect-error The agent has no model.
App.make({ specs, agents, layer: stored })
// @ts-expect-error The agent has no store.
App.make({ specs, agents, layer, model: Models.layerConfig })

const authentication = Authentication.layer(() => Flags.useSync(() => undefined))
// @ts-expect-error Authentication needs Flags.
App.make({ specs, layer, authentication })
expectTypeOf(App.routes(App.make({ specs, layer: withFlags, authentication }))).toEqualTypeOf<
  Layer.Layer<never, never, HttpRouter>
>()
expectTypeOf(App.routes(hosted)).toEqualTypeOf<Layer.Layer<never, ModelConfigError, HttpRouter | Authentication>>()
