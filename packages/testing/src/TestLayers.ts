import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import { type CurrentPrincipal, Principal } from "effect-spec-agents"
import { AgentDeps } from "effect-spec-agents/tools"

/**
 * Calls and runs as this principal, or as the one with this id.
 *
 * ```ts
 * CancelOrder.dispatch({ id: "o1" }).pipe(Effect.provide(layerPrincipal("ada")))
 * ```
 */
export const layerPrincipal = (principal: Principal | string): Layer.Layer<CurrentPrincipal | AgentDeps> =>
  AgentDeps.layer({ user: typeof principal === "string" ? { id: principal } : principal })

/** Calls as someone who has not signed in. */
export const layerAnonymous: Layer.Layer<CurrentPrincipal | AgentDeps> = layerPrincipal(Principal.anonymous)

type Seed = Context.Key<unknown, unknown>

/** Fixed values for seeds: `layerSeeds([Project, { id: "p1" }], [Locale, "en"])`. */
export const layerSeeds = <const Seeds extends ReadonlyArray<Seed>>(
  ...seeds: { readonly [At in keyof Seeds]: readonly [Seeds[At], NoInfer<Seeds[At]["Service"]>] }
): Layer.Layer<Seeds[number]["Identifier"]> =>
  Layer.succeedContext(Context.mergeAll(...seeds.map(([key, value]) => Context.make(key, value))))
