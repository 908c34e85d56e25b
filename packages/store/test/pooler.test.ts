import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Permission, Principal, PromiseMount, ServiceSpec, SpecRegistry } from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { throwawayUrl } from "./databases.ts"
import { pgbouncer, pooled } from "./pgbouncer.ts"

const pooledUrl = Effect.flatMap(throwawayUrl, (url) => pooled(url))
const many = <A, E, R>(count: number, effect: (index: number) => Effect.Effect<A, E, R>) =>
  Effect.forEach(
    Array.from({ length: count }, (_, index) => index),
    effect,
    { concurrency: "unbounded" }
  )

class Tick extends ServiceSpec<Tick>()("tick", {
  description: "Add a row.",
  presenter: Schema.Struct({ id: Schema.Int })
})
  .permissions(Permission.SignedIn)
  .service(() =>
    SqlClient.use((sql) => sql<{ id: number }>`insert into ticks default values returning id`).pipe(
      Effect.map(([row]) => row!)
    )
  ) {}

describe.runIf(pgbouncer)("through PgBouncer in transaction mode", () => {
  it.live("stores that start at once all migrate and work, and leave no lock behind", () =>
    Effect.gen(function* () {
      const url = yield* pooledUrl
      yield* many(6, (store) =>
        many(8, (index) =>
          AgentStore.use(({ conversations }) =>
            conversations.create({ id: `${store}-${index}`, agent: "a", metadata: {} })
          )
        ).pipe(Effect.provide([Layer.fresh(Store.layerPostgres({ url })), Principal.layer({ id: "ada" })]))
      )
      const rows = yield* SqlClient.use(
        (sql) => sql`
          select (select count(*)::int from spec_agents_conversations) as conversations,
            (select count(*)::int from pg_locks join pg_database on oid = database
              where locktype = 'advisory' and datname = current_database()) as locks`
      ).pipe(Effect.provide(Store.layerPostgres({ url })))
      expect(rows).toEqual([{ conversations: 48, locks: 0 }])
    })
  )

  it.live("one idempotency key, sent at once to several stores, writes once", () =>
    Effect.gen(function* () {
      const url = yield* pooledUrl
      const run = (text: string) =>
        SqlClient.use((sql) => sql.unsafe(text)).pipe(Effect.provide(Store.layerPostgres({ url })))
      yield* run("create table ticks (id serial)")
      const answers = yield* many(3, () =>
        Effect.promise(async () => {
          const app = PromiseMount.make(SpecRegistry.make(Tick), Store.layerPostgres({ url }))
          const send = () => app.dispatch(Tick, {}, { principal: { id: "ada" }, idempotencyKey: "once" })
          return Promise.all([send(), send(), send(), send()]).finally(app.dispose)
        })
      )
      const rows = yield* run("select id from ticks")
      expect(rows).toHaveLength(1)
      expect(answers.flat()).toEqual(Array(12).fill(rows[0]))
    })
  )
})
