import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import { type ApprovableSpec, ApprovableSpecs, Gatekeeper } from "#kernel"
import { makeGatekeeper } from "./internal/call/gatekeeper.ts"
import { withLocalHolds } from "./internal/process/heldHere.ts"
import { type LocalState, makeLocalState } from "./internal/process/localState.ts"
import { makeMemoryRepositories } from "./internal/memoryStore/repositories.ts"
import type { Repositories } from "./records/Repositories.ts"

/** What this process holds beside the records. */
interface Local {
  readonly local: LocalState
  /** The specs with an approval that are mounted on this store. */
  readonly served: ReadonlySet<ApprovableSpec>
}

/**
 * Where conversations, runs, approvals, idempotency keys and audit records are kept. Each of its Layers also gives
 * mounts their `Gatekeeper`. `effect-spec-agents/store` has the SQL ones.
 *
 * ```ts
 * Support.handle("Where is my order?").pipe(Effect.provide(AgentStore.layerMemory))
 * ```
 */
export class AgentStore extends Context.Service<AgentStore, Repositories & Local>()("effect-spec-agents/AgentStore") {
  /** A store over repositories of your own. */
  static layer<E, R>(repositories: Effect.Effect<Repositories, E, R>): Layer.Layer<AgentStore, E, Exclude<R, Scope>> {
    return Layer.effectContext(
      Effect.zipWith(repositories, makeLocalState, (stored, local) => {
        const served = new Set<ApprovableSpec>()
        return Context.make(AgentStore, { ...withLocalHolds(stored, local), local, served }).pipe(
          Context.add(Gatekeeper, makeGatekeeper(stored, local)),
          Context.add(ApprovableSpecs, served)
        )
      })
    )
  }

  /** Keeps everything until the Layer is released. For tests and scripts. */
  static readonly layerMemory: Layer.Layer<AgentStore> = AgentStore.layer(Effect.sync(makeMemoryRepositories))
}
