import { PgClient } from "@effect/sql-pg"
import { expect, it, layer } from "@effect/vitest"
import { Context, Effect, Layer, Redacted, Stream } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { dispatch, Permission, Principal, RowSecurity, ServiceSpec } from "effect-spec-agents"
import { AgentStore, Attachments } from "effect-spec-agents/agent"
import { Drizzle } from "effect-spec-agents/drizzle"
import { Maintenance, Store } from "effect-spec-agents/store"
import { databases, serverUrl, throwawayUrl } from "./databases.ts"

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

    it.effect("a savepoint that is set inside withLoginRole does not bring the login role back", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        for (const savepoint of [sql`savepoint mine`, sql`/* Mine. */ savepoint mine`]) {
          for (const set of [Effect.asVoid(savepoint), Effect.asVoid(sql.batch([savepoint, sql`select 1`]))]) {
            const steps = Effect.all([RowSecurity.withLoginRole(set), sql`rollback to mine`, letters])
            expect((yield* inSpec(steps))[2]).toEqual([])
          }
        }
      })
    )

    it.effect("a spec can export, count, prune and erase what the store holds", () =>
      Effect.gen(function* () {
        const { eraseOwner, exportOwner, pruneAttachments, pruneRuns, purgeMemory, status } = yield* Maintenance
        const [owner, old] = [{ id: "bob" }, { olderThan: "1 day" } as const]
        const file = Attachments.upload({ name: "a.txt", content: new Uint8Array([65]) })
        yield* inSpec(Effect.provide(Effect.all([open, file]), Principal.layer(owner)))
        const exported = yield* inSpec(Stream.runCollect(exportOwner(owner)))
        expect(exported.map(({ table }) => table).toSorted()).toEqual(["attachments", "contents", "conversations"])
        yield* inSpec(Effect.all([status, pruneAttachments(old), pruneRuns(old), purgeMemory(old)]))
        const [sql, seen] = [yield* SqlClient, new Set<number>()]
        const onProgress = () =>
          Effect.map(Effect.orDie(sql`select from letters`), ({ length }) => void seen.add(length))
        const erased = yield* inSpec(eraseOwner(owner, { onProgress }))
        expect([erased, [...seen]]).toMatchObject([{ attachments: 1, contents: 1, conversations: 1 }, [0]])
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

it.effect.skipIf(!serverUrl)(
  "the login role is the one that a connection starts with, where that is not its user",
  () =>
    Effect.gen(function* () {
      const url = yield* throwawayUrl
      const alter = `alter database ${new URL(url).pathname.slice(1)} set role = pg_database_owner`
      yield* Effect.provide(
        SqlClient.use((sql) => sql.unsafe(alter)),
        PgClient.layer({ url: Redacted.make(url) })
      )
      const who = SqlClient.use((sql) => sql`select current_user::text as role`)
      const App = Layer.provideMerge(Layer.merge(Tenancy, Principal.layer({ id: "ada" })), Store.layerPostgres({ url }))
      const roles = yield* Effect.provide(inSpec(Effect.all([RowSecurity.withLoginRole(who), who])), App)
      expect(roles.flat()).toEqual([{ role: "pg_database_owner" }, { role: "pg_monitor" }])
    })
)
