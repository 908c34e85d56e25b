import type { PgClient } from "@effect/sql-pg/PgClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Reactivity from "effect/reactivity/Reactivity"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { StoreError } from "effect-spec-agents/agent"
import { queryFailed } from "../query/failure.ts"

/** How other nodes can tell from PostgreSQL's list of sessions that this one is alive. */
export interface Presence {
  /** The part before `#` in the names of its sessions. */
  readonly node: string
  /** Asks afresh whether the store's address leads to a pooler. */
  readonly isPooled: Effect.Effect<boolean, SqlError>
  /** Keeps a session open for at least that long. */
  readonly stayFor: (millis: number) => Effect.Effect<void>
}

/** What keeps the store going while its client is busy or stuck. */
export class Lifeline extends Context.Service<
  Lifeline,
  {
    /** A client for renewing leases, and nothing else. No statement on it may wait for a lock. */
    readonly leases: SqlClient
    readonly hangUp: Effect.Effect<void>
    /** Only on the store's own pool, and where its sessions can be seen. */
    readonly presence?: Presence | undefined
  }
>()("effect-spec-agents/Lifeline") {}

const isPostgres = (sql: SqlClient): sql is SqlClient & PgClient => sql.driver === "pg"

/** For a client that the store did not make. PGlite has one connection, and no second process to take a run. */
export const layerBeside = (): Layer.Layer<Lifeline, StoreError, SqlClient> =>
  Layer.effect(
    Lifeline,
    Effect.gen(function* () {
      const sql = yield* SqlClient
      if (!isPostgres(sql)) return { leases: sql, hangUp: Effect.void }
      const { make } = yield* Effect.promise(() => import("@effect/sql-pg/PgClient"))
      const leases = yield* Effect.mapError(make({ ...sql.config, minConnections: 0, maxConnections: 1 }), queryFailed)
      return { leases: leases.withoutTransforms(), hangUp: Effect.void }
    })
  ).pipe(Layer.provide(Reactivity.layer))

const pingTimeout = "3 seconds"

/** Fails unless the database answers soon. */
export const ping = (sql: SqlClient): Effect.Effect<void, StoreError> =>
  // Detached, since giving up on a statement waits for the server too.
  Effect.forkDetach(Effect.timeout(sql`select 1`, pingTimeout)).pipe(
    Effect.flatMap((fiber) => Effect.timeout(Fiber.join(fiber), pingTimeout)),
    Effect.mapError(queryFailed),
    Effect.asVoid
  )
