import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Reactivity from "effect/reactivity/Reactivity"
import { PreventSchedulerYield } from "effect/Scheduler"
import * as SqlClient from "effect/sql/SqlClient"
import type { Connection } from "effect/sql/SqlConnection"
import { CurrentTransformer, makeCompilerSqlite } from "effect/sql/Statement"
import * as Stream from "effect/Stream"
import { DeclarationError } from "../../Errors.ts"

// All that row security needs of Effect beyond its public API is here. `Statement.CurrentTransformer` will not do: it
// cannot tell when a statement ends, send others along with it, or reach the app's fibers outside a dispatch.

/** Whether a service is a `SqlClient`'s open transaction. */
export const isSqlTransaction = (service: unknown): service is SqlClient.TransactionConnection.Service =>
  Array.isArray(service) && Predicate.hasProperty(service[0], "executeRaw")

export type Statement = readonly [text: string, params: ReadonlyArray<unknown>]

export type Interceptor = <A, E, R>(
  statements: ReadonlyArray<Statement>,
  query: Effect.Effect<A, E, R>
) => Effect.Effect<A, E, R>

/** A copy of the connection with every query intercepted. A stream is, as it opens and as its rows arrive. */
export const intercepted = (connection: Connection, around: Interceptor): Connection => {
  const single =
    <Rest extends Array<unknown>, A, E>(execute: (...args: [...Statement, ...Rest]) => Effect.Effect<A, E>) =>
    (text: string, params: ReadonlyArray<unknown>, ...rest: Rest) =>
      around([[text, params]], execute.call(connection, text, params, ...rest))
  const [stream, batch] = [connection.executeStream.bind(connection), connection.executeBatch?.bind(connection)]
  return {
    execute: single(connection.execute),
    executeRaw: single(connection.executeRaw),
    executeValues: single(connection.executeValues),
    executeValuesUnprepared: single(connection.executeValuesUnprepared),
    executeUnprepared: single(connection.executeUnprepared),
    executeStream: (text, params, transform) =>
      Stream.unwrap(around([[text, params]], Effect.succeed(stream(text, params, transform)))).pipe(
        Stream.mapArrayEffect((rows) => around([], Effect.succeed(rows)))
      ),
    ...(batch && { executeBatch: (statements) => around(statements, batch(statements)) })
  }
}

const originals = new WeakMap<Connection, Connection>()

/** Replaces a connection's methods, once, so that every fiber goes through them. Gives the methods that it had. */
export const decorate = (connection: Connection, decorator: (original: Connection) => Connection): Connection => {
  if (!originals.has(connection)) {
    const original = intercepted(connection, (_, query) => query)
    Object.assign(connection, decorator(original))
    originals.set(connection, original)
  }
  return originals.get(connection)!
}

/** Sends statements with no other between them. PGlite has no batches, but keeps the order of what it gets in one tick. */
export const batchOn = (connection: Connection): NonNullable<Connection["executeBatch"]> =>
  connection.executeBatch?.bind(connection) ??
  ((statements) =>
    Effect.forEach(statements, ([text, params]) => Effect.exit(connection.execute(text, params, undefined)), {
      concurrency: "unbounded"
    }).pipe(
      Effect.provideService(PreventSchedulerYield, true),
      Effect.uninterruptible,
      Effect.flatMap((exits) => Effect.all(exits))
    ))

/** Dies unless each way to query in a transaction reaches a decorated connection. It needs no database. */
export const checkInterception = (makeClient: typeof SqlClient.make = SqlClient.make): Effect.Effect<void> =>
  Effect.gen(function* () {
    const execute = () => Effect.succeed([])
    const stub: Connection = {
      execute,
      executeRaw: execute,
      executeUnprepared: execute,
      executeStream: () => Stream.empty,
      executeValues: execute,
      executeValuesUnprepared: execute,
      executeBatch: () => Effect.succeed([[]])
    }
    const options = {
      acquirer: Effect.succeed(stub),
      compiler: makeCompilerSqlite(),
      driver: "stub",
      spanAttributes: []
    }
    const sql = yield* makeClient(options)
    const [probe, seen] = [sql`probe`, new Array<Statement>()]
    const { raw, values, valuesUnprepared, unprepared, stream } = probe
    const ways = [probe, raw, values, valuesUnprepared, unprepared, Stream.runDrain(stream), sql.batch([probe])]
    const noting: Interceptor = (statements, query) =>
      Effect.tap(query, () => Effect.sync(() => seen.push(...statements)))
    const decorated = Effect.map(Effect.context<never>(), (context) =>
      decorate(Context.getUnsafe(context, sql.transactionService)[0], (original) => intercepted(original, noting))
    )
    yield* Effect.orDie(sql.withTransaction(Effect.andThen(decorated, Effect.all(ways))))
    if (seen.filter(([text]) => text === "probe").length === ways.length) return
    throw new DeclarationError(
      "RowSecurity",
      "it cannot follow the queries of this version of effect; install the version that effect-spec-agents names."
    )
  }).pipe(
    Effect.provide(Reactivity.layer),
    Effect.provideService(CurrentTransformer, undefined),
    Effect.withTracerEnabled(false)
  )
