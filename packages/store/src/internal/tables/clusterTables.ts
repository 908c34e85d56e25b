import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SqlClient } from "effect/sql/SqlClient"

/** A deploy step cannot tell whether the app will be a node, so it makes `effect/cluster`'s tables either way. */
export const migrateCluster: (sql: SqlClient) => Effect.Effect<void> = Effect.fnUntraced(function* (sql) {
  const storages = yield* Effect.promise(() =>
    Promise.all([import("effect/cluster/SqlMessageStorage"), import("effect/cluster/SqlRunnerStorage")])
  )
  for (const { layerMigrations } of storages) {
    yield* Effect.provideService(Layer.build(layerMigrations({ prefix: "spec_agents_cluster" })), SqlClient, sql)
  }
}, Effect.scoped)
