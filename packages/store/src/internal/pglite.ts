import * as PgliteClient from "@effect/sql-pglite/PgliteClient"
import { PGlite, type PGliteOptions, types } from "@electric-sql/pglite"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import type { SqlClient } from "effect/sql/SqlClient"
import { StoreError } from "effect-spec-agents/agent"
import { explain } from "./failure.ts"

/** The values that `@effect/sql-pg` gives, so that an app's SQL behaves alike on both. */
const parsers = {
  [types.INT8]: (text: string) => BigInt(text),
  [types.DATE]: (text: string) => text,
  [types.TIMESTAMP]: (text: string) => new Date(`${text.replace(" ", "T")}Z`)
}

/** Starts PGlite. Neither the start nor the close can be cut short, so its files are never in use past the scope. */
export const start = (options: PGliteOptions): Effect.Effect<PGlite, unknown, Scope> =>
  Effect.acquireRelease(
    Effect.tryPromise(() => PGlite.create({ ...options, parsers })),
    (pglite) => Effect.promise(() => pglite.close())
  )

/** The client of a database. `cure` is what to say if it does not start. */
export const layerClient = (
  database: Effect.Effect<PGlite, unknown, Scope>,
  cure: string
): Layer.Layer<SqlClient, StoreError> =>
  PgliteClient.layerFrom(
    database.pipe(
      Effect.flatMap((liveClient) => PgliteClient.fromClient({ liveClient })),
      Effect.mapError((cause) =>
        cause instanceof StoreError
          ? cause
          : new StoreError({ message: `The embedded store could not start: ${explain(cause)}. ${cure}`, cause })
      )
    )
  )

/** A database that lasts as long as the Layer. */
export const layerInMemory = (options: PGliteOptions = {}): Layer.Layer<SqlClient, StoreError> =>
  layerClient(
    Effect.andThen(Effect.logInfo("Starting the embedded store in memory. This takes a while."), start(options)),
    "It needs about 1 GB of memory; PostgreSQL at DATABASE_URL does not."
  )
