import { PgClient } from "@effect/sql-pg"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, Redacted, Schema, Stream } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { AgentStore, PrincipalResolver } from "effect-spec-agents/agent"
import { Maintenance, Store } from "effect-spec-agents/store"
import { layerPrincipal } from "effect-spec-agents/testing"
import { Cluster, Workflow, Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { migrations } from "../src/internal/tables/migrations.ts"
import { runMigrations } from "../src/internal/tables/migrator.ts"
import { databases, serverUrl, throwawayUrl } from "./databases.ts"
import { freePort, pgbouncer, pooled } from "./pgbouncer.ts"

const rule = (name: string, body) =>
  it.live(name, () => Effect.provide(Effect.gen(body), [layerPrincipal("ada"), Logger.layer([])]))

const run = (text: string) => SqlClient.use((sql) => sql.unsafe(text))
const clientAt = (url: string) => Effect.provide(PgClient.layer({ url: Redacted.make(url) }))
const schemas = Effect.map(
  run("select distinct schemaname::text from pg_tables where tablename like 'spec_agents%' order by 1"),
  (rows) => rows.map(({ schemaname }) => schemaname)
)
const create = (id: string) =>
  AgentStore.use(({ conversations }) => conversations.create({ id, agent: "a", metadata: {} }))
const stored = Maintenance.use(({ status }) => Effect.map(status, ({ rows }) => rows.conversations))
const asFirstRelease = SqlClient.use((sql) => runMigrations(sql, migrations.slice(0, 1), { migrate: true }))

const Double = Workflow.make(
  "double",
  { description: "Doubles.", args: { value: Schema.Int }, result: Schema.Int },
  ({ value }) => Effect.succeed(value * 2)
)
const doubling = (cluster = Cluster.layerSingle) =>
  Effect.flatMap(Workflows.start(Double, { value: 21 }), ({ id }) => Workflows.result(Double, id)).pipe(
    Effect.provide(
      Workflows.layer([Double]).pipe(
        Layer.provide(WorkflowStore.layerSql),
        Layer.provide([cluster, PrincipalResolver.layer((principal) => Effect.succeed({ principal }))])
      )
    )
  )

/** Every table, column, index, constraint, function and trigger, and the migrations that are noted. */
const shape = run(`
  select concat_ws(' ', table_schema, table_name, column_name, data_type, character_maximum_length, is_nullable, column_default) as line
    from information_schema.columns where table_name like 'spec_agents%'
  union all select indexdef from pg_indexes where tablename like 'spec_agents%'
  union all select pg_get_constraintdef(oid) from pg_constraint where conname like 'spec_agents%'
  union all select pg_get_functiondef(oid) from pg_proc where proname like 'spec_agents%'
  union all select pg_get_triggerdef(oid) from pg_trigger where not tgisinternal
  union all select concat(id, name, additive) from "Agents".spec_agents_migrations
  union all select concat(migration_id, name) from "Agents".spec_agents_cluster_migrations
  union all select concat(migration_id, name) from "Agents".spec_agents_cluster_runner_migrations
  order by 1`)

describe.each(databases)("the printed migrations, on $name", (database) => {
  const checking = (schema?: string) => Effect.provide(Store.layerSql({ migrate: false, schema }))

  rule("make what the store itself would, twice over, and migrate: false accepts that", function* () {
    const schema = "Agents"
    const migrated = Maintenance.use(({ migrate }) => Effect.andThen(migrate, shape))
    const own = yield* Effect.provide(migrated, Layer.provideMerge(Store.layerSql({ schema }), database.client))
    yield* Effect.gen(function* () {
      const [sql, script] = [yield* SqlClient, yield* Store.migrationSql({ schema })]
      // The app's own migration may go on in the same transaction.
      const path = run("show search_path")
      expect(yield* sql.withTransaction(Effect.andThen(run(script), path))).toEqual(yield* path)
      yield* run(script)
      expect(yield* shape).toEqual(own)
      expect(yield* checking(schema)(doubling())).toBe(42)
    }).pipe(Effect.provide(database.client))
  })

  rule("bring a database of release 0.1 up to date", function* () {
    yield* Effect.gen(function* () {
      yield* asFirstRelease
      expect((yield* Effect.flip(checking()(stored))).message).toContain("spec-agents store sql")
      yield* run(yield* Store.migrationSql())
      expect(yield* checking()(Effect.andThen(create("one"), stored))).toBe(1)
    }).pipe(Effect.provide(database.client))
  })
})

rule("a schema's name cannot carry SQL", function* () {
  for (const schema of ["", 'a"; drop table b', "a.b", "$migrations$", "x".repeat(64)]) {
    expect((yield* Effect.flip(Store.migrationSql({ schema }))).message).toContain("no name for a schema")
  }
})

describe.runIf(serverUrl)("a schema", () => {
  const storeAt = (url: string, options = {}) => Effect.provide(Layer.fresh(Store.layerPostgres({ url, ...options })))

  rule("holds all the tables and leaves the search path alone, through PgBouncer too", function* () {
    const direct = yield* throwawayUrl
    const url = `${pgbouncer ? yield* pooled(direct) : direct}?schema=shop`
    yield* Effect.forEach(["a", "b", "c"], (id) => storeAt(url)(create(id)), { concurrency: "unbounded" })
    yield* Effect.gen(function* () {
      const maintenance = yield* Maintenance
      expect([yield* doubling(), yield* stored, yield* schemas]).toEqual([42, 3, ["shop"]])
      const tables = (yield* Stream.runCollect(maintenance.exportOwner({ id: "ada", tenantId: "" }))).map(
        (it) => it.table
      )
      expect(tables).toEqual(expect.arrayContaining(["conversations", "workflow_executions"]))
      expect(yield* maintenance.eraseOwner({ id: "ada", tenantId: "" })).toMatchObject({ conversations: 3 })
    }).pipe(storeAt(url))
    const paths = Effect.all(Array(8).fill(run("select current_schema()::text as name")), { concurrency: "unbounded" })
    expect((yield* storeAt(url)(paths)).flat()).toEqual(Array(8).fill({ name: "public" }))
  })

  rule("keeps two apps' clusters apart in one database", function* () {
    const url = yield* throwawayUrl
    const node = Effect.fnUntraced(function* (schema: string) {
      const cluster = Cluster.layer({ address: `127.0.0.1:${yield* Effect.promise(freePort)}` })
      return yield* Layer.build(Layer.fresh(Layer.provideMerge(cluster, Store.layerPostgres({ url, schema }))))
    })
    for (const services of [yield* node("one"), yield* node("two")]) {
      expect(yield* Effect.provide(doubling(Layer.empty), services)).toBe(42)
    }
    expect(yield* clientAt(url)(schemas)).toEqual(["one", "two"])
  })

  rule("in the URL leaves the tables of release 0.1 where they are, at every later start", function* () {
    const url = yield* throwawayUrl
    yield* clientAt(url)(Effect.andThen(asFirstRelease, run("create schema shop")))
    for (const id of ["a", "b"]) yield* storeAt(`${url}?schema=shop`)(create(id))
    expect([yield* storeAt(url)(stored), yield* clientAt(url)(schemas)]).toEqual([2, ["public"]])
    expect(yield* storeAt(`${url}?schema=shop`, { schema: "agents" })(stored)).toBe(0)
  })

  rule("in the URL does not share the store of a newer app in public", function* () {
    const url = yield* throwawayUrl
    yield* storeAt(`${url}?schema=public`)(create("a"))
    expect([yield* storeAt(`${url}?schema=shop`)(stored), yield* storeAt(url)(stored)]).toEqual([0, 1])
  })
})
