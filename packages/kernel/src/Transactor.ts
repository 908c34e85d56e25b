import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Random from "effect/Random"
import { SqlClient } from "effect/sql/SqlClient"
import { isSqlError } from "effect/sql/SqlError"

export interface Transactions {
  /** Commits the effect's writes if it succeeds, and undoes them otherwise. Failing to do so is a defect. */
  readonly transact: <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  /**
   * Stands for what the transactions run on. A store with the same `connection` commits a tool's result together with
   * its write. It is absent only where nothing rolls back.
   */
  readonly connection?: object
  /** Whether one of its transactions is open around the caller. A spec that calls outside needs to know. */
  readonly isOpen?: Effect.Effect<boolean>
}

const retries = 4

// A lost connection is left out: the commit may have gone through.
const isCollision = (error: unknown): boolean =>
  isSqlError(error)
    ? error.reason._tag === "SerializationError" || error.reason._tag === "DeadlockError"
    : Predicate.hasProperty(error, "cause") && error.cause !== error && isCollision(error.cause)

const collided = (cause: Cause.Cause<unknown>): boolean =>
  cause.reasons.some((reason) =>
    isCollision(Cause.isFailReason(reason) ? reason.error : Cause.isDieReason(reason) && reason.defect)
  )

const fromSql = (sql: SqlClient): Transactions => ({
  connection: sql.transactionService,
  isOpen: Effect.map(Effect.serviceOption(sql.transactionService), Option.isSome),
  transact: <A, E, R>(effect: Effect.Effect<A, E, R>) => {
    // PGlite reports success for a transaction that a caught error aborted. One more statement shows it.
    const checked = sql.driver === "pglite" ? Effect.tap(effect, sql`select 1`) : effect
    const once = Effect.catchIf(sql.withTransaction(checked), isSqlError, Effect.die) as Effect.Effect<A, E, R>
    const attempt = (count: number): Effect.Effect<A, E, R> =>
      Effect.catchCause(once, (cause) =>
        count < retries && collided(cause)
          ? Random.nextBetween(0, 10 * 2 ** count).pipe(
              Effect.flatMap(Effect.sleep),
              Effect.andThen(attempt(count + 1))
            )
          : Effect.failCause(cause)
      )
    // Only the outermost transaction can start afresh.
    return Effect.flatMap(Effect.serviceOption(sql.transactionService), (outer) =>
      Option.isSome(outer) ? once : attempt(0)
    )
  }
})

/** Makes a service spec's lookup, checks, write and presentation atomic. The app chooses one; none is assumed. */
export class Transactor extends Context.Service<Transactor, Transactions>()("effect-spec-agents/Transactor") {
  /** Transactions of the `SqlClient`. A deadlock or serialization failure is tried again, up to four times. */
  static readonly layerSql: Layer.Layer<Transactor, never, SqlClient> = Layer.effect(
    Transactor,
    SqlClient.useSync(fromSql)
  )

  /** No transaction: a call that fails keeps what it has already written. */
  static readonly layerNone: Layer.Layer<Transactor> = Layer.succeed(Transactor, { transact: (effect) => effect })
}
