import { PgClient } from "@effect/sql-pg"
import { expect, it } from "@effect/vitest"
import { Context, Deferred, Effect, Layer, Logger, Redacted } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Maintenance, Store } from "effect-spec-agents/store"
import { Cluster } from "effect-spec-agents/workflows"
import { databases, serverUrl, throwawayUrl } from "../../store/test/databases.ts"
import { freePort } from "./freePort.ts"

it.effect.each([
  ["node-1", "host:port"],
  ["http://127.0.0.1:4000", "host:port"],
  ["127.0.0.1:0", "host:port"],
  ["0.0.0.0:4000", "CLUSTER_LISTEN"],
  ["4000", "DATABASE_URL"]
])("a node that cannot join is told the cure: %s", ([address, cure]) =>
  Layer.build(Cluster.layer({ address })).pipe(
    Effect.provideService(SqlClient, { driver: "pglite" }),
    Effect.flip,
    Effect.map(({ message }) => expect(message).toContain(cure))
  )
)

it.live.each(databases)("under migrate: false the cluster only checks its tables, on $name", ({ client }) =>
  Effect.gen(function* () {
    const sql = yield* SqlClient
    const start = Effect.scoped(Layer.build(Layer.provide(Cluster.layerSingle, Store.layerSql({ migrate: false }))))
    const { migrate } = Context.get(yield* Effect.scoped(Layer.build(Store.layerSql())), Maintenance)

    expect((yield* Effect.flip(start)).message).toMatch(/cluster_migrations.*spec-agents store migrate/)
    expect(yield* sql`select 1 from pg_tables where starts_with(tablename, 'spec_agents_cluster')`).toEqual([])
    yield* migrate
    yield* start
    yield* sql`delete from spec_agents_cluster_runner_migrations`
    expect((yield* Effect.flip(start)).message).toContain("runner_migrations lacks")
  }).pipe(Effect.provide(client))
)

it.live.skipIf(!serverUrl)(
  "a silent node loses its locks, and a live one keeps them however long it takes",
  () =>
    Effect.gen(function* () {
      const url = yield* throwawayUrl
      const join = (address: string) =>
        Layer.build(Layer.fresh(Layer.provideMerge(Cluster.layer({ address }), Store.layerPostgres({ url })))).pipe(
          Effect.map(Context.get(SqlClient))
        )
      const address = yield* Effect.promise(freePort)
      const [first, second] = [yield* join(address), yield* Effect.flatMap(Effect.promise(freePort), join)]
      expect((yield* Effect.flip(join(address))).message).toContain("EADDRINUSE")

      const lock = Effect.fnUntraced(function* (sql: SqlClient, key: number) {
        const held = yield* Deferred.make<void>()
        yield* sql`select 1 from pg_advisory_xact_lock(${key}::int)`.pipe(
          Effect.andThen(Deferred.succeed(held, undefined)),
          Effect.andThen(Effect.never),
          sql.withTransaction,
          Effect.forkScoped
        )
        yield* Deferred.await(held)
      })
      yield* lock(second, 1)

      // To the server, this is a node whose watchdog has spoken once and never again.
      const silent = yield* Layer.build(
        PgClient.layer({ url: Redacted.make(url), applicationName: "spec-agents/silent" })
      ).pipe(Effect.map(Context.get(SqlClient)))
      yield* (yield* silent.reserve).executeValuesUnprepared("/* spec-agents watchdog */ select 1", [])
      yield* lock(silent, 2)

      yield* first`select 1 from pg_advisory_xact_lock(2)`
      expect(yield* first`select pg_try_advisory_xact_lock(1) as free`).toEqual([{ free: false }])
    }).pipe(Effect.provide(Logger.layer([]))),
  60_000
)
