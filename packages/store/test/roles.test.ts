import { expect, layer } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { dispatch, Permission, Principal, RowSecurity, ServiceSpec } from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import { Drizzle } from "effect-spec-agents/drizzle"
import { databases } from "./databases.ts"

// Every server has this role, and it has no rights on the store's tables. The login role owns `letters`.
const Tenancy = RowSecurity.layer(() =>
  SqlClient.use((sql) =>
    Effect.andThen(RowSecurity.withLoginRole(sql`select from spec_agents_keys`), sql`set local role pg_monitor`)
  )
)

const Letters = Layer.effectDiscard(
  SqlClient.use((sql) =>
    Effect.all([
      sql`create table letters as select 'for another tenant' as text`,
      sql`alter table letters enable row level security`,
      sql`grant select on letters to pg_monitor`
    ])
  )
)

const letters = SqlClient.use((sql) => sql`select text from letters`)
const lettersByDrizzle = Drizzle.make().use(async (db) => (await db.execute("select text from letters")).rows)
const open = AgentStore.use(({ conversations }) =>
  conversations.create({ id: crypto.randomUUID(), agent: "a", metadata: {} })
)

class Inner extends ServiceSpec<Inner>()("inner", { description: "Do nothing." })
  .permissions(Permission.SignedIn)
  .service(() => Effect.void) {}

/** Runs an effect as the service of a spec, and gives its value. */
const inSpec = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.gen(function* () {
    const services = yield* Effect.context<R>()
    let value: A | undefined
    const run = Effect.updateContext(effect, (own: Context.Context<never>) => Context.merge(services, own))
    class Outer extends ServiceSpec<Outer>()("outer", { description: "Run the test." })
      .permissions(Permission.SignedIn)
      .service(() => Effect.map(Effect.orDie(run), (result) => void (value = result))) {}
    yield* Effect.provide(Outer.dispatch(), Outer.layer)
    return value!
  })

const meanwhile = {
  "a query of the store": open,
  "a transaction of the store": Effect.flatMap(open, ({ id }) =>
    AgentStore.use((store) => store.conversations.remove(id))
  ),
  "a nested dispatch": Inner.dispatch()
}

for (const database of databases) {
  const App = Layer.mergeAll(Inner.layer, Letters, Principal.layer({ id: "ada" })).pipe(
    Layer.provideMerge(Tenancy),
    Layer.provideMerge(database.layer)
  )
  layer(App, { excludeTestServices: true })(database.name, (it) => {
    for (const [name, other] of Object.entries<Effect.Effect<unknown, unknown, Layer.Success<typeof App>>>(meanwhile)) {
      it.effect(`the app's queries keep to the policies during ${name}`, () =>
        Effect.gen(function* () {
          const reads = [letters, lettersByDrizzle].map(
            (read: Effect.Effect<ReadonlyArray<unknown>, unknown, SqlClient>) => Effect.replicateEffect(read, 25)
          )
          const work = Effect.all([Effect.replicateEffect(other, 5), ...reads], { concurrency: "unbounded" })
          const [, ...seen] = yield* inSpec(work)
          expect(seen.flat(2)).toEqual([])
        })
      )
    }

    it.effect(
      "withLoginRole lifts the role for its own queries alone, and one that fails leaves the role as it was",
      () =>
        Effect.gen(function* () {
          const sql = yield* SqlClient
          const failing = Effect.flip(RowSecurity.withLoginRole(sql.withTransaction(sql`select 1 / 0`)))
          const [lifted, error, after] = yield* inSpec(
            Effect.all([RowSecurity.withLoginRole(letters), failing, letters])
          )
          expect([lifted, after]).toEqual([[{ text: "for another tenant" }], []])
          expect(error.reason.cause).toMatchObject({ code: "22012" })
        })
    )

    it.effect("a dispatch inside withLoginRole is under the policies again", () =>
      Effect.map(inSpec(RowSecurity.withLoginRole(inSpec(letters))), (seen) => expect(seen).toEqual([]))
    )

    it.effect("what runs before a commit for the caller is under the policies", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        const seen: Array<unknown> = []
        const look = Effect.map(Effect.orDie(sql`select text from letters`), (rows) => seen.push(rows))
        yield* dispatch(
          Inner,
          {},
          { gate: () => Effect.as(look, true), beforeCommit: (output) => Effect.as(look, output) }
        )
        expect(seen).toEqual([[], []])
      })
    )
  })
}
