import { expect, it } from "@effect/vitest"
import { Context, Effect } from "effect"
import { Principal } from "effect-spec-agents"
import { layerAnonymous, layerPrincipal, layerSeeds } from "effect-spec-agents/testing"
import { AgentDeps } from "effect-spec-agents/tools"

const ada = { id: "ada", tenantId: "north", role: "staff" }

it.effect.each([
  { layer: layerPrincipal("bob"), user: { id: "bob" } },
  { layer: layerPrincipal(ada), user: ada },
  { layer: layerAnonymous, user: Principal.anonymous }
])("one Layer makes $user both the principal and the run's user", ({ layer, user }) =>
  Effect.gen(function* () {
    expect([yield* Principal, (yield* AgentDeps).user]).toEqual([user, user])
  }).pipe(Effect.provide(layer))
)

class Project extends Context.Service<Project, { readonly key: string }>()("Project") {}
class Locale extends Context.Service<Locale, string>()("Locale") {}

it.effect("layerSeeds provides each value under its own key", () =>
  Effect.gen(function* () {
    expect([yield* Project, yield* Locale]).toEqual([{ key: "p1" }, "en"])
  }).pipe(Effect.provide(layerSeeds([Project, { key: "p1" }], [Locale, "en"])))
)
