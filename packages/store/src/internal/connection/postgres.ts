import { unescape } from "node:querystring"
import * as PgClient from "@effect/sql-pg/PgClient"
import * as PgConnection from "@effect/sql-pg/PgConnection"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Reactivity from "effect/reactivity/Reactivity"
import * as Redacted from "effect/Redacted"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { StoreError } from "effect-spec-agents/agent"
import { explain } from "../query/failure.ts"
import { makeClient } from "./client.ts"
import { Lifeline } from "./lifeline.ts"
import { addressOf } from "./line.ts"
import { stayPresent } from "./presence.ts"
import { watchForSilence } from "./silence.ts"
import { readTransports, type Transport } from "./tls.ts"

/** PostgreSQL's own limit. Under the driver's 16 MiB, a larger message could be stored and never read again. */
const maxMessageSize = 2 ** 30

/** Whether the server has no TLS, or its `pg_hba.conf` lets nobody in this way. */
const wantsTheOther = ({ reason: { cause, message } }: SqlError) =>
  message === "PgConnection: Server refused TLS" || (Predicate.hasProperty(cause, "code") && cause.code === "28000")

/** Chooses once, for every connection, so that TLS which worked at the start is never given up later. */
const choose = (url: Redacted.Redacted, [first = false, second]: ReadonlyArray<Transport>) =>
  second === undefined
    ? Effect.succeed(first)
    : Effect.scoped(PgConnection.make({ url, ssl: first })).pipe(
        Effect.as(first),
        Effect.catchIf(wantsTheOther, () => Effect.succeed(second))
      )

// No cause: that of a malformed URL holds the whole URL, with its password.
const cannotConnect = (why: string) =>
  new StoreError({
    message: `The store could not connect to PostgreSQL: ${why}. ${
      /certificate|TLS|SSL/.test(why)
        ? "Check sslmode, and give the certificate of the server's CA in sslrootcert."
        : "Check that the server is up, and that DATABASE_URL or the url option reads postgres://user:password@host:port/database, with special characters percent-encoded."
    }`
  })

const spanAttributesOf = ({ pathname, username, searchParams }: URL, address: ReturnType<typeof addressOf>) =>
  Object.entries({
    "db.system.name": "postgresql",
    "db.namespace": searchParams.get("dbname") ?? unescape(pathname.slice(1) || username),
    ...("path" in address
      ? { "server.address": address.path }
      : { "server.address": address.host, "server.port": address.port })
  })

/** A pool that has connected once, so that a wrong URL stops the start. */
export const layerPool = (
  url: Redacted.Redacted,
  { maxConnections, prepare }: Pick<PgClient.PgPoolConfig, "maxConnections" | "prepare">
): Layer.Layer<SqlClient | Lifeline, StoreError> =>
  Effect.gen(function* () {
    const text = Redacted.value(url)
    const address = yield* Effect.try({ try: () => addressOf(text), catch: () => cannotConnect("Invalid URL") })
    // As in libpq, a Unix socket is never encrypted.
    const ssl = "path" in address ? false : yield* choose(url, yield* readTransports(new URL(text).searchParams))
    const { node, config, hangUp } = yield* watchForSilence({ url, ssl, prepare: false, maxMessageSize })
    const spanAttributes = spanAttributesOf(new URL(text), address)
    const sql = yield* makeClient(config({ maxConnections, prepare: true }), { prepare, spanAttributes })
    const leases = yield* PgClient.make(config({ maxConnections: 1 }))
    const presence = yield* stayPresent(sql, leases, node)
    return Layer.merge(Layer.succeed(SqlClient, sql), Layer.succeed(Lifeline, { leases, hangUp, presence }))
  }).pipe(
    Effect.catchTag("SqlError", (error) => cannotConnect(explain(error))),
    Layer.unwrap,
    Layer.provide(Reactivity.layer)
  )
