import * as PgClient from "@effect/sql-pg/PgClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Reactivity from "effect/reactivity/Reactivity"
import * as Redacted from "effect/Redacted"
import type { SqlClient } from "effect/sql/SqlClient"
import { StoreError } from "effect-spec-agents/agent"
import { explain } from "../query/failure.ts"
import { Lifeline } from "./lifeline.ts"
import { watchForSilence } from "./silence.ts"

/** PostgreSQL's own limit. Under the driver's 16 MiB, a larger message could be stored and never read again. */
const maxMessageSize = 2 ** 30

/** A pool that has connected once, so that a wrong URL stops the start. */
export const layerPool = (
  given: string | Redacted.Redacted,
  { maxConnections, prepare = false }: Pick<PgClient.PgPoolConfig, "maxConnections" | "prepare">
): Layer.Layer<SqlClient | Lifeline, StoreError> =>
  Effect.gen(function* () {
    const url = Redacted.isRedacted(given) ? given : Redacted.make(given)
    const { config, hangUp } = yield* watchForSilence({ url, prepare, maxMessageSize })
    const [sql, leases] = [yield* PgClient.make(config(maxConnections)), yield* PgClient.make(config(1))]
    yield* sql`select 1`
    return Layer.merge(PgClient.layerFrom(Effect.succeed(sql)), Layer.succeed(Lifeline, { leases, hangUp }))
  }).pipe(
    // No cause: that of a malformed URL holds the whole URL, with its password.
    Effect.mapError(
      (error) =>
        new StoreError({
          message: `The store could not connect to PostgreSQL: ${explain(error)}. Check that the server is up, and that DATABASE_URL or the url option reads postgres://user:password@host:port/database, with special characters percent-encoded.`
        })
    ),
    Layer.unwrap,
    Layer.provide(Reactivity.layer)
  )
