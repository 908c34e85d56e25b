import type { PgConnection, Result, TextResult } from "@effect/sql-pg/PgConnection"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Semaphore from "effect/Semaphore"
import type { Connection } from "effect/sql/SqlConnection"
import type { SqlError } from "effect/sql/SqlError"
import * as Stream from "effect/Stream"

/** The ways to send a statement on one of the driver's connections. */
type Wire = Pick<PgConnection, "query" | "queryValues" | "queryTextValues" | "batch" | "stream">

type Send<A> = (isPrepared: boolean) => Effect.Effect<A, SqlError>

/** Runs `send`, and tells it whether to prepare the statement that it sends on `wire`. */
export type Choosing = <A>(wire: Wire, send: Send<A>) => Effect.Effect<A, SqlError>

/** The same connection in a transaction, whose `BEGIN` travels with the first statement where it can. */
export const inTransaction = (connection: PgConnection): Wire => {
  // One at a time, so that each statement knows whether it is the first.
  const turn = Semaphore.makeUnsafe(1)
  const send = <A>(later: Effect.Effect<A, SqlError>, first?: () => Effect.Effect<A, SqlError>) =>
    turn.withPermit(
      Effect.suspend(() => {
        if (connection.transactionStatus !== "I") return later
        return first?.() ?? Effect.andThen(connection.query("BEGIN", [], false), later)
      })
    )
  const batch: Wire["batch"] = (statements) =>
    Effect.map(connection.batch([{ sql: "BEGIN" }, ...statements]), (results) => results.slice(1))
  return {
    // The driver batches only unprepared statements that give whole rows.
    query: (sql, params, isPrepared) =>
      send(
        connection.query(sql, params, isPrepared),
        isPrepared ? undefined : () => Effect.map(batch([{ sql, params }]), ([result]) => result!)
      ),
    batch: (statements) => send(connection.batch(statements), () => batch(statements)),
    queryValues: (...query) => send(connection.queryValues(...query)),
    queryTextValues: (...query) => send(connection.queryTextValues(...query)),
    stream: (...query) => Stream.unwrap(send(Effect.succeed(connection.stream(...query))))
  }
}

/** Where PostgreSQL has answered, its severity decides: a foreign table's lost connection is a `ConnectionError` too. */
const endsSession = ({ reason: { _tag, cause } }: SqlError) =>
  Predicate.hasProperty(cause, "severityUnlocalized")
    ? cause.severityUnlocalized !== "ERROR"
    : _tag === "ConnectionError"

const rowsOf = ({ rows }: Result) => rows

/** A connection while a `SqlClient` has it from the pool. That client transforms no names, so neither does this. */
export class Checkout implements Connection {
  readonly connection: PgConnection
  /** Where its statements go. */
  wire: Wire
  /** The failure with which its session ended, after which there is nothing to roll back. */
  endedWith: SqlError | undefined
  readonly #choosing: <A>(send: Send<A>) => Effect.Effect<A, SqlError>

  constructor(connection: PgConnection, choosing: Choosing) {
    this.connection = connection
    this.wire = connection
    this.#choosing = (send) => this.#watched(choosing(this.wire, send))
  }

  #watched<A>(sent: Effect.Effect<A, SqlError>): Effect.Effect<A, SqlError> {
    return Effect.tapError(sent, (error) => Effect.sync(() => endsSession(error) && (this.endedWith = error)))
  }

  execute(sql: string, params: ReadonlyArray<unknown>): Effect.Effect<Result["rows"], SqlError> {
    return this.#choosing((isPrepared) => Effect.map(this.wire.query(sql, params, isPrepared), rowsOf))
  }

  executeUnprepared(sql: string, params: ReadonlyArray<unknown>): Effect.Effect<Result["rows"], SqlError> {
    return Effect.map(this.#watched(this.wire.query(sql, params, false)), rowsOf)
  }

  executeRaw(sql: string, params: ReadonlyArray<unknown>): Effect.Effect<Result, SqlError> {
    return this.#choosing((isPrepared) => this.wire.query(sql, params, isPrepared))
  }

  executeValues(sql: string, params: ReadonlyArray<unknown>): ReturnType<Connection["executeValues"]> {
    return this.#choosing((isPrepared) => this.wire.queryValues(sql, params, isPrepared))
  }

  executeValuesUnprepared(sql: string, params: ReadonlyArray<unknown>): ReturnType<Connection["executeValues"]> {
    return this.#watched(this.wire.queryValues(sql, params, false))
  }

  executeTextValues(sql: string, params: ReadonlyArray<unknown> | undefined): Effect.Effect<TextResult, SqlError> {
    return this.#choosing((isPrepared) => this.wire.queryTextValues(sql, params, isPrepared))
  }

  executeStream(sql: string, params: ReadonlyArray<unknown>): ReturnType<Connection["executeStream"]> {
    return this.wire.stream(sql, params)
  }

  executeBatch(
    statements: ReadonlyArray<readonly [sql: string, params: ReadonlyArray<unknown>]>
  ): Effect.Effect<ReadonlyArray<Result["rows"]>, SqlError> {
    const sent = this.wire.batch(statements.map(([sql, params]) => ({ sql, params })))
    return Effect.map(this.#watched(sent), (results) => results.map(rowsOf))
  }
}
