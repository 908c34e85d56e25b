import * as PgClient from "@effect/sql-pg/PgClient"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type { SqlClient } from "effect/sql/SqlClient"
import { StoreError } from "effect-spec-agents/agent"
import { explain } from "./failure.ts"

/** PostgreSQL's own limit. Under the driver's 16 MiB, a larger message could be stored and never read again. */
const maxMessageSize = 2 ** 30

/** A pool that has connected once, so that a wrong URL stops the start. */
export const layerPool = (
  url: string | Redacted.Redacted,
  { maxConnections, prepare = false }: Pick<PgClient.PgPoolConfig, "maxConnections" | "prepare">
): Layer.Layer<SqlClient, StoreError> =>
  PgClient.layerFrom(
    Effect.suspend(() =>
      PgClient.make({
        url: Redacted.isRedacted(url) ? url : Redacted.make(url),
        maxConnections,
        prepare,
        maxMessageSize,
        // By this name, a cluster finds the connections of a node that has frozen.
        applicationName: `spec-agents/${crypto.randomUUID()}`
      })
    ).pipe(
      Effect.tap((sql) => sql`select 1`),
      // No cause: that of a malformed URL holds the whole URL, with its password.
      Effect.mapError(
        (error) =>
          new StoreError({
            message: `The store could not connect to PostgreSQL: ${explain(error)}. Check that the server is up, and that DATABASE_URL or the url option reads postgres://user:password@host:port/database, with special characters percent-encoded.`
          })
      )
    )
  )
