import * as ClusterWorkflowEngine from "effect/cluster/ClusterWorkflowEngine"
import type { MessageStorage } from "effect/cluster/MessageStorage"
import type { Sharding } from "effect/cluster/Sharding"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { SqlClient } from "effect/sql/SqlClient"
import * as WorkflowEngine from "effect/workflow/WorkflowEngine"
import type { AgentStore } from "effect-spec-agents/agent"
import { type Engine, makeEngine } from "./internal/engine.ts"
import { makeMemoryRepository } from "./internal/memoryRepository.ts"
import type { WorkflowRepository } from "./internal/records.ts"
import { makeSqlRepository } from "./internal/sqlRepository.ts"

const withEngine = <E, R>(repository: Effect.Effect<WorkflowRepository, E, R>) =>
  Effect.all({ engine: makeEngine, repository })

/** Where executions are kept, with the `effect/workflow` engine that places, suspends and wakes them. */
export class WorkflowStore extends Context.Service<
  WorkflowStore,
  { readonly repository: WorkflowRepository; readonly engine: Engine }
>()("effect-spec-agents/WorkflowStore") {
  /** Keeps everything until the Layer is released. For tests and scripts. */
  static readonly layerMemory: Layer.Layer<WorkflowStore, never, AgentStore> = Layer.provide(
    Layer.effect(WorkflowStore, withEngine(makeMemoryRepository)),
    WorkflowEngine.layerMemory
  )

  /** In the SQL store's tables, on `Cluster.layerSingle` for one process or `Cluster.layer` for many. */
  static readonly layerSql: Layer.Layer<WorkflowStore, never, AgentStore | SqlClient | Sharding | MessageStorage> =
    Layer.provide(Layer.effect(WorkflowStore, withEngine(makeSqlRepository)), ClusterWorkflowEngine.layer)
}
