import type { HttpRouter } from "effect/http/HttpRouter"
import * as Layer from "effect/Layer"
import type { AnySpec, CurrentPrincipal, Mount, SpecRegistry } from "effect-spec-agents"
import type { Agent } from "effect-spec-agents/agent"
import { type Authentication, SpecsApi } from "effect-spec-agents/http"
import { registry } from "./CatalogSpecs.ts"
import { layerAssets } from "./internal/assets.ts"
import { layerCatalog, type Sources } from "./internal/catalog.ts"
import { prefix } from "./internal/prefix.ts"

/** What the console says of the app. */
export interface Appearance {
  /** The app's name. */
  readonly title?: string | undefined
  /** What a new chat offers to send, by agent. */
  readonly prompts?: Readonly<Record<string, ReadonlyArray<string>>> | undefined
}

/** Give it the `prefix`, `isListed`, `serverArguments` and `maxPageSize` that `SpecsApi.layer` has. */
export interface Options<S extends AnySpec, A, R>
  extends
    Appearance,
    Pick<SpecsApi.Info, "prefix">,
    Pick<Mount.Options<NoInfer<S>, never, never, never, never, R>, "isListed" | "serverArguments" | "maxPageSize"> {
  /** The specs that `SpecsApi` serves. */
  readonly specs?: SpecRegistry<S> | undefined
  /** The agents that `RunsApi` serves. */
  readonly agents?: ReadonlyArray<A> | undefined
}

/**
 * The console's page at `/console`, and the catalog that it reads at `/console/catalog`. It calls the app's other
 * routes as whoever is signed in, so mount those beside it.
 *
 * ```ts
 * const Routes = Layer.merge(ConsoleApp.layer({ agents: [Support], title: "Shop" }), RunsApi.layer([Support]))
 * ```
 */
export const layer = <S extends AnySpec = never, A extends Agent.Any = never, R = never>(
  options: Options<S, A, R> = {}
): NoInfer<
  Layer.Layer<never, never, HttpRouter | Authentication | Agent.ToolNeeds<A> | Exclude<R, CurrentPrincipal>>
> =>
  Layer.merge(
    layerAssets,
    SpecsApi.layer(registry, { prefix, title: "Catalog" }).pipe(
      Layer.provide(Layer.fresh(registry.layer)),
      // What `isListed` and the agents need is in the signature, and reaches them with the mount's services.
      Layer.provide(layerCatalog(options as unknown as Sources))
    )
  )
