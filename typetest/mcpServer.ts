import { Context, Effect, Layer, Schema } from "effect"
import type { HttpRouter } from "effect/http"
import { type CurrentPrincipal, Permission, SelectorSpec, SpecRegistry } from "effect-spec-agents"
import { type Authentication, McpApi } from "effect-spec-agents/http"
import { SpecMcp } from "effect-spec-agents/mcp"
import { expectTypeOf } from "vitest"

class Project extends Context.Service<Project, { readonly name: string }>()("Project") {}

class GetProject extends SelectorSpec<GetProject>()("get_project", {
  kind: "one",
  description: "The current project.",
  presenter: Schema.Struct({ name: Schema.String }),
  seeds: [Project]
})
  .selector(() => Project.use(Effect.succeed))
  .permissions(Permission.SignedIn) {}

const specs = SpecRegistry.make(GetProject)
type Needing<R> = Layer.Layer<never, never, GetProject | R>
type Http = Authentication | HttpRouter.HttpRouter

// A seed that the mount does not build is the app's to provide. Only stdio asks for a principal.
expectTypeOf(McpApi.layer(specs)).toEqualTypeOf<Needing<Project | Http>>()
expectTypeOf(SpecMcp.layerStdio(specs)).toEqualTypeOf<Needing<Project | CurrentPrincipal>>()

expectTypeOf(
  McpApi.layer(specs, { callSeeds: ({ principal }) => Layer.succeed(Project, { name: principal.id }) })
).toEqualTypeOf<Needing<Http>>()
expectTypeOf(SpecMcp.layerStdio(specs, { poolSeeds: Layer.succeed(Project, { name: "one" }) })).toEqualTypeOf<
  Needing<CurrentPrincipal>
>()

// @ts-expect-error There is no such spec.
McpApi.layer(specs, { serverArguments: () => ({ get_projekt: {} }) })
