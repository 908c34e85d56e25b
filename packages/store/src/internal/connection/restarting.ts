import * as PgliteClient from "@effect/sql-pglite/PgliteClient"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Reactivity } from "effect/reactivity/Reactivity"
import type { Scope } from "effect/Scope"
import * as ScopedRef from "effect/ScopedRef"
import * as Semaphore from "effect/Semaphore"
import * as SqlClient from "effect/sql/SqlClient"
import { ConnectionError, SqlError } from "effect/sql/SqlError"
import { explain } from "../query/failure.ts"
import type { Database } from "./pglite.ts"

const pauseMillis = 1000

const down = (message: string) => new SqlError({ reason: new ConnectionError({ cause: new Error(message), message }) })

const withClient = Effect.fnUntraced(function* (open: Effect.Effect<Database, unknown, Scope>) {
  const database = yield* open
  return { database, client: yield* PgliteClient.fromClient({ liveClient: database }) }
})

/**
 * The client of a database that is started `again` after it has aborted. That happens only between two holders of the
 * connection, so no transaction goes on in a database that has forgotten its first half.
 */
export const restartingClient: (
  first: Effect.Effect<Database, unknown, Scope>,
  again: Effect.Effect<Database, unknown, Scope>
) => Effect.Effect<SqlClient.SqlClient, unknown, Scope | Reactivity> = Effect.fnUntraced(function* (first, again) {
  const services = yield* Effect.context<Reactivity>()
  const [current, turn] = [yield* ScopedRef.fromAcquire(withClient(first)), yield* Semaphore.make(1)]
  const now = () => ScopedRef.getUnsafe(current)
  let failure: { readonly error: SqlError; readonly at: number } | undefined

  const restart = Effect.gen(function* () {
    if (failure && (yield* Clock.currentTimeMillis) < failure.at + pauseMillis) return yield* failure.error
    yield* ScopedRef.set(current, withClient(again)).pipe(
      Effect.catch(
        Effect.fnUntraced(function* (cause) {
          const error = down(
            `The embedded store has stopped, and cannot start again: ${explain(cause)}. Free some disk space`
          )
          if (!failure) yield* Effect.logError(error.message)
          failure = { error, at: yield* Clock.currentTimeMillis }
          return yield* error
        })
      )
    )
    failure = undefined
    yield* Effect.logWarning("The embedded store had stopped, and has started again with all its commits.")
  }).pipe(Effect.provideContext(services))

  const acquirer = Effect.gen(function* () {
    yield* turn.takeScoped(1)
    if (now().database.hasAborted) yield* restart
    return yield* now().client.reserve
  })

  const client = yield* SqlClient.make({
    driver: "pglite",
    acquirer,
    compiler: PgliteClient.makeCompiler(),
    isTransaction: () => !now().database.hasAborted || down("The embedded store stopped during this transaction"),
    releaseSavepoint: (name) => `RELEASE SAVEPOINT ${name}`,
    spanAttributes: [["db.system.name", "postgresql"]]
  })
  // Drizzle's queries go to PGlite itself.
  return Object.defineProperty(client, "pglite", { get: () => now().database })
})
