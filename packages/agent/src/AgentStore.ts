import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import { type LocalHost, makeLocalHost } from "./internal/localHost.ts"
import { makeMemoryRepositories } from "./internal/memoryRepositories.ts"
import type { Repositories } from "./Repositories.ts"

/** Where conversations, runs and approvals are kept. `effect-spec-agents/store` has the SQL layers. */
export class AgentStore extends Context.Service<AgentStore, Repositories & { readonly local: LocalHost }>()(
  "effect-spec-agents/AgentStore"
) {
  /** A store over repositories of your own. */
  static layer<E, R>(repositories: Effect.Effect<Repositories, E, R>): Layer.Layer<AgentStore, E, Exclude<R, Scope>> {
    return Layer.effect(
      AgentStore,
      Effect.zipWith(repositories, makeLocalHost, (stored, local) => ({ ...stored, local }))
    )
  }

  /** Keeps everything until the Layer is released. For tests and scripts. */
  static readonly layerMemory: Layer.Layer<AgentStore> = AgentStore.layer(Effect.sync(makeMemoryRepositories))
}
