import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { SqlClient } from "effect/sql/SqlClient"
import { AgentStore } from "effect-spec-agents/agent"
import { clusterHistories, clusterPrefix, inSchema, migrateCluster } from "#store"
import { ClusterError } from "../ClusterError.ts"

const storeSettings = Effect.map(Effect.serviceOption(AgentStore), Option.getOrUndefined)

/** Builds a storage of `effect/cluster` on the tables in the store's schema. */
export const withPrefix = <A, E, R>(
  make: (options: { prefix: string }) => Layer.Layer<A, E, R>
): Layer.Layer<A, E, R> =>
  Layer.unwrap(Effect.map(storeSettings, (store) => make({ prefix: clusterPrefix(store?.schema) })))

const cure = 'Run "spec-agents store migrate", or start once with migrate: true, as a role that may create tables.'

const check = Effect.fnUntraced(
  function* (sql: SqlClient) {
    for (const { table, known } of yield* clusterHistories) {
      const applied = yield* sql<{ id: number }>`select migration_id as id from ${sql(table)}`
      const missing = known.find(([id]) => !applied.some((row) => row.id === id))
      if (missing) return yield* Effect.fail({ message: `${table} lacks "${missing[1]}"` })
    }
  },
  Effect.mapError((error) => {
    const why = "reason" in error ? error.reason.cause : error.message
    return new ClusterError({ message: `The cluster's tables are not ready: ${why}. ${cure}` })
  })
)

/** Brings the cluster's tables up to date, or only checks them where the store has `migrate: false`. */
export const layerTables: Layer.Layer<never, ClusterError, SqlClient> = Layer.effectDiscard(
  Effect.gen(function* () {
    const [sql, store] = [(yield* SqlClient).withoutTransforms(), yield* storeSettings]
    yield* store?.migrate === false ? check(inSchema(sql, store.schema)) : migrateCluster(sql, store?.schema)
  })
)
