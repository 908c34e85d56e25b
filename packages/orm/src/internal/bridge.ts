import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { SqlClient } from "effect/sql/SqlClient"
import type { KernelError, Refusal } from "effect-spec-agents"
import { isExpected, withTransaction } from "#kernel"

/** Runs an Effect where the caller stands, so in its transaction. */
export type Run = <A, E>(effect: Effect.Effect<A, E, SqlClient>) => Promise<A>

/**
 * Runs queries in the current transaction. A kernel error that `body` throws, or one of `errors`, is the Effect's
 * failure. Anything else is a defect.
 */
export type Use<Database> = <A, const Errors extends ReadonlyArray<Refusal.ErrorClass> = []>(
  body: (db: Database) => PromiseLike<A>,
  ...errors: Errors
) => Effect.Effect<A, KernelError | InstanceType<Errors[number]>, SqlClient>

const bridged = <A>(body: (run: Run) => PromiseLike<A>): Effect.Effect<A, unknown, SqlClient> =>
  Effect.flatMap(Effect.context<SqlClient>(), (context) =>
    Effect.tryPromise({
      try: async (signal) => body((effect) => Effect.runPromiseWith(context)(effect, { signal })),
      catch: (thrown) => thrown
    })
  )

/** An `async` function as an Effect, whose failures are those of `Use`. */
export const withRun = <A, Errors extends ReadonlyArray<Refusal.ErrorClass>>(
  body: (run: Run) => PromiseLike<A>,
  errors: Errors
): Effect.Effect<A, KernelError | InstanceType<Errors[number]>, SqlClient> =>
  Effect.catch(bridged(body), (thrown) =>
    isExpected(thrown, errors) ? Effect.fail(thrown as KernelError) : Effect.die(thrown)
  )

export const isInTransaction: Effect.Effect<boolean, never, SqlClient> = SqlClient.use((sql) =>
  Effect.map(Effect.serviceOption(sql.transactionService), Option.isSome)
)

/** Runs `body` in a transaction, or in a savepoint of the open one. It fails with what `body` throws. */
export const transaction = <A>(body: (run: Run) => PromiseLike<A>): Effect.Effect<A, unknown, SqlClient> =>
  SqlClient.use((sql) => withTransaction(sql, bridged(body)))
