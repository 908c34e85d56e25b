import * as SqlMessageStorage from "effect/cluster/SqlMessageStorage"
import * as SqlRunnerStorage from "effect/cluster/SqlRunnerStorage"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { SqlClient } from "effect/sql/SqlClient"
import { AgentStore } from "effect-spec-agents/agent"
import { ClusterError } from "../ClusterError.ts"

export const prefix = "spec_agents_cluster"

const histories = [
  [`${prefix}_migrations`, SqlMessageStorage.migrations({ prefix })],
  [`${prefix}_runner_migrations`, SqlRunnerStorage.migrations({ prefix })]
] as const

const cure = 'Run "spec-agents store migrate", or start once with migrate: true, as a role that may create tables.'

const check = Effect.gen(function* () {
  const sql = (yield* SqlClient).withoutTransforms()
  for (const [table, known] of histories) {
    const applied = yield* sql<{ id: number }>`select migration_id as id from ${sql(table)}`
    const missing = (yield* known).find(([id]) => !applied.some((row) => row.id === id))
    if (missing) return yield* Effect.fail({ message: `${table} lacks "${missing[1]}"` })
  }
}).pipe(
  Effect.mapError((error) => {
    const why = "reason" in error ? error.reason.cause : error.message
    return new ClusterError({ message: `The cluster's tables are not ready: ${why}. ${cure}` })
  })
)

/** Brings the cluster's tables up to date, or only checks them where the store has `migrate: false`. */
export const layerTables: Layer.Layer<never, ClusterError, SqlClient> = Layer.unwrap(
  Effect.map(Effect.serviceOption(AgentStore), (store) =>
    Option.exists(store, ({ migrate }) => migrate === false)
      ? Layer.effectDiscard(check)
      : Layer.provide(SqlMessageStorage.layerMigrations({ prefix }), SqlRunnerStorage.layerMigrations({ prefix }))
  )
)
