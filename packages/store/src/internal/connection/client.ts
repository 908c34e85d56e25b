import { makeCompiler, type PgClient, type PgPoolConfig } from "@effect/sql-pg/PgClient"
import type { PgConnection } from "@effect/sql-pg/PgConnection"
import * as PgPool from "@effect/sql-pg/PgPool"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Reactivity } from "effect/reactivity/Reactivity"
import type { Scope } from "effect/Scope"
import * as SqlClient from "effect/sql/SqlClient"
import type { Connection } from "effect/sql/SqlConnection"
import { SqlError, UnknownError } from "effect/sql/SqlError"
import { SpanNameGenerator } from "effect/sql/Statement"
import { Checkout, inTransaction } from "./checkout.ts"
import { makeChoosing } from "./preparing.ts"

// A `PgClient` prepares every statement or none. The app's queries share this pool, and a migration can break one that
// is prepared: `select *` gains a column, or a parameter's column changes its type. So here each statement has a choice.

/** With what the `Transactor`, the ORMs and `Store.layerSql` use of a `PgClient`. */
export type Client = SqlClient.SqlClient &
  Pick<PgClient, "config" | "poolStats" | "queryTextValues"> & { readonly isPooled: Effect.Effect<boolean, SqlError> }

export interface ClientOptions {
  /** Whether to prepare all statements, or none. Otherwise it is the frequent ones, unless a pooler is in the way. */
  readonly prepare: boolean | undefined
  readonly spanAttributes: ReadonlyArray<readonly [string, unknown]>
}

/** A pooler makes up the id that it greets a client with, since no one session is the client's. */
export const meetsPooler = (connection: PgConnection): Effect.Effect<boolean, SqlError> =>
  Effect.map(connection.queryValues("select pg_backend_pid()", [], false), ([row]) => row?.[0] !== connection.processId)

/** The client hands back only the connections that it was given. */
const own = (connection: Connection) => connection as Checkout

/** A plain `BEGIN` waits for the first statement, which saves a round trip. */
const begin: SqlClient.SqlClient.MakeOptions["begin"] = (connection, statement, restore) =>
  statement === undefined
    ? Effect.sync(() => void (own(connection).wire = inTransaction(own(connection).connection)))
    : restore(Effect.asVoid(own(connection).wire.query(statement, [], false)))

const aborted = "COMMIT rolled back an aborted transaction"

const commit = (connection: Connection) =>
  Effect.flatMap(own(connection).wire.query("COMMIT", [], false), ({ command }) =>
    command === "COMMIT"
      ? Effect.void
      : new SqlError({ reason: new UnknownError({ cause: new Error(aborted), message: aborted, operation: "commit" }) })
  )

/** It fails only where the session has ended. The pool closes a connection that comes back inside a transaction. */
const rollback = (connection: Connection) => Effect.ignore(own(connection).wire.query("ROLLBACK", [], false))

/** A client that has connected once. Its pool must be allowed to prepare. */
export const makeClient: (
  config: PgPoolConfig,
  options: ClientOptions
) => Effect.Effect<Client, SqlError, Scope | Reactivity> = Effect.fnUntraced(function* (config, options) {
  const { prepare, spanAttributes } = options
  const pool = yield* PgPool.make(config)
  const isPooled = pool.use(meetsPooler)
  const choosing = makeChoosing(prepare, yield* isPooled)
  const checkOut = (connection: PgConnection) => new Checkout(connection, choosing)

  const sql = yield* SqlClient.make({
    driver: "pg",
    compiler: makeCompiler(),
    spanAttributes,
    acquirer: Effect.map(pool.get, checkOut),
    borrower: (use) => pool.use((connection) => use(checkOut(connection))),
    transactionAcquirer: Effect.map(pool.reserve, checkOut),
    begin,
    commit,
    onCommitFailure: rollback,
    rollback,
    isTransaction: (connection) => own(connection).endedWith ?? true,
    releaseSavepoint: (name) => `RELEASE SAVEPOINT ${name}`
  })

  const queryTextValues: Client["queryTextValues"] = Effect.fnUntraced(function* (text, params) {
    const send = (connection: Connection) => own(connection).executeTextValues(text, params)
    const open = yield* Effect.serviceOption(sql.transactionService)
    const sent = Option.isSome(open)
      ? Effect.flatMap(SqlClient.activeTransactionConnection(open.value), send)
      : pool.use((connection) => send(checkOut(connection)))
    const attributes = { ...Object.fromEntries(spanAttributes), "db.query.text": text }
    return yield* Effect.withSpan(sent, (yield* SpanNameGenerator)(spanAttributes), { kind: "client", attributes })
  })

  return Object.assign(sql, {
    config: { ...config, prepare: prepare ?? false },
    isPooled,
    poolStats: pool.stats,
    queryTextValues
  })
})
