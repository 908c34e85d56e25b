import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type * as Pool from "effect/Pool"
import * as Predicate from "effect/Predicate"
import * as Schedule from "effect/Schedule"
import * as Semaphore from "effect/Semaphore"
import { SqlClient } from "effect/sql/SqlClient"
import { ConnectionError, isSqlError, SqlError } from "effect/sql/SqlError"
import { withTransaction } from "./internal/sql/savepoints.ts"

export interface Transactions {
  /** Commits the effect's writes if it succeeds, and undoes them otherwise. Failing to do so is a defect. */
  readonly transact: <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  /** The same for work that only reads, where that need not queue with the writes. */
  readonly read?: Transactions["transact"]
  /**
   * Stands for what the transactions run on. A store with the same `connection` commits a tool's result together with
   * its write. It is absent only where nothing rolls back.
   */
  readonly connection?: object
  /** Whether one of its transactions is open around the caller. A spec that calls outside needs to know. */
  readonly isOpen?: Effect.Effect<boolean>
  /** Runs SQL in the open transaction and gives its rows. `RowSecurity` needs it where that is not a `SqlClient`'s. */
  readonly query?: (text: string, params: ReadonlyArray<unknown>) => Effect.Effect<ReadonlyArray<unknown>>
}

// A lost connection is left out: the commit may have gone through.
const isCollision = (error: unknown): boolean =>
  isSqlError(error)
    ? error.reason._tag === "SerializationError" || error.reason._tag === "DeadlockError"
    : Predicate.hasProperty(error, "cause") && error.cause !== error && isCollision(error.cause)

const collided = (cause: Cause.Cause<unknown>): boolean =>
  cause.reasons.some((reason) =>
    isCollision(Cause.isFailReason(reason) ? reason.error : Cause.isDieReason(reason) && reason.defect)
  )

const backOff = Schedule.exponential("5 millis").pipe(Schedule.jittered, Schedule.upTo({ times: 4 }))

const retryCollisions = <A, E, R>(attempt: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.sandbox(attempt).pipe(Effect.retry({ schedule: backOff, while: collided }), Effect.catch(Effect.failCause))

/** PostgreSQL says why it ends a session, and the driver then reports that reason in place of the lost connection. */
const asDefect = (error: SqlError): Effect.Effect<never> => {
  const { cause, message } = error.reason
  const isFatal = Predicate.hasProperty(cause, "severityUnlocalized") && cause.severityUnlocalized !== "ERROR"
  return Effect.die(isFatal ? new SqlError({ reason: new ConnectionError({ cause, message }) }) : error)
}

const hasPool = (sql: SqlClient): sql is SqlClient & { readonly poolStats: Effect.Effect<Pool.Stats> } =>
  sql.driver === "pg"

/** How many may be open at once. Slow ones then leave a third of the pool to readers, or let them go in between. */
const mostWrites = (sql: SqlClient): Effect.Effect<number> =>
  hasPool(sql)
    ? Effect.map(sql.poolStats, ({ max }) => Math.max(1, Math.floor((max * 2) / 3)))
    : Effect.succeed(sql.driver === "pglite" ? 1 : Number.MAX_SAFE_INTEGER)

const fromSql = Effect.fnUntraced(function* (sql: SqlClient): Effect.fn.Return<Transactions> {
  const turns = yield* Semaphore.make(yield* mostWrites(sql))
  const isOpen = Effect.map(Effect.serviceOption(sql.transactionService), Option.isSome)
  const transacting =
    (inTurn: Transactions["transact"]): Transactions["transact"] =>
    <A, E, R>(effect: Effect.Effect<A, E, R>) => {
      const once = Effect.catchIf(withTransaction(sql, effect), isSqlError, asDefect) as Effect.Effect<A, E, R>
      // Only the outermost transaction can start afresh.
      return Effect.flatMap(isOpen, (isNested) => (isNested ? once : retryCollisions(inTurn(once))))
    }
  return {
    connection: sql.transactionService,
    isOpen,
    transact: transacting(turns.withPermits(1)),
    read: transacting(identity)
  }
})

/**
 * Makes a service spec's lookup, checks, write and presentation atomic. The app chooses one; none is assumed.
 *
 * ```ts
 * const SpecsLive = specs.layer.pipe(Layer.provide(Transactor.layerSql))
 * ```
 */
export class Transactor extends Context.Service<Transactor, Transactions>()("effect-spec-agents/Transactor") {
  /** Transactions of the `SqlClient`. A deadlock or serialization failure is tried again, up to four times. Writes take at most two thirds of its pool. */
  static readonly layerSql: Layer.Layer<Transactor, never, SqlClient> = Layer.effect(Transactor, SqlClient.use(fromSql))

  /** No transaction: a call that fails keeps what it has already written. */
  static readonly layerNone: Layer.Layer<Transactor> = Layer.succeed(Transactor, { transact: (effect) => effect })
}
