import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { ResolvedMigration } from "effect/sql/Migrator"
import { SqlClient } from "effect/sql/SqlClient"
import { creatingIn } from "../query/schema.ts"
import { transaction } from "../query/statements.ts"
import { takeTurn } from "./migrator.ts"

const prefix = "spec_agents_cluster"

/** How the names of the cluster's tables begin. Its locks are named after this too. */
export const clusterPrefix = (schema: string | undefined): string => (schema ? `${schema}.${prefix}` : prefix)

const storages = Effect.promise(() =>
  Promise.all([import("effect/cluster/SqlMessageStorage"), import("effect/cluster/SqlRunnerStorage")])
)

export interface History {
  /** Where `effect/cluster` notes the migrations that it has applied. */
  readonly table: string
  readonly known: ReadonlyArray<ResolvedMigration>
}

export const clusterHistories: Effect.Effect<ReadonlyArray<History>> = Effect.gen(function* () {
  const [messages, runners] = yield* storages
  return [
    { table: `${prefix}_migrations`, known: yield* messages.migrations({ prefix }) },
    { table: `${prefix}_runner_migrations`, known: yield* runners.migrations({ prefix }) }
  ]
}).pipe(Effect.orDie)

/** Brings the tables of `effect/cluster` up to date. */
export const migrateCluster = (sql: SqlClient, schema: string | undefined): Effect.Effect<void> =>
  Effect.gen(function* () {
    for (const { layerMigrations } of yield* storages) yield* Layer.build(Layer.fresh(layerMigrations({ prefix })))
  }).pipe(
    Effect.scoped,
    Effect.provideService(SqlClient, sql),
    creatingIn(sql, schema),
    (migrate) => Effect.andThen(takeTurn(sql), migrate),
    transaction(sql),
    Effect.orDie
  )
