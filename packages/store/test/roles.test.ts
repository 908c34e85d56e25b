import { PgClient } from "@effect/sql-pg"
import { expect, it, layer } from "@effect/vitest"
import { Cause, Context, Deferred, Effect, Exit, Layer, Option, Redacted, Stream } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Conflict, Permission, Principal, RowSecurity, ServiceSpec } from "effect-spec-agents"
import { hosted } from "../../kernel/test/fixtures.ts"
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
        yield* hosted(
          Inner,
          {},
          { gate: () => Effect.as(look, true), beforeCommit: (output) => Effect.as(look, output) }
        )
        expect(seen).toEqual([[], []])
      })
    )
  })
}

class ActingAs extends Context.Service<ActingAs, string>()("ActingAs") {}

const Callers = RowSecurity.layer(({ principal }) =>
  Effect.gen(function* () {
    const id = Option.getOrElse(yield* Effect.serviceOption(ActingAs), () => principal.id)
    yield* SqlClient.use((sql) => sql`select set_config('app.caller', ${id}, true)`)
  })
)
const text = "select current_setting('app.caller') as id"
const asBob = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.provideService(inSpec(effect), Principal, { id: "bob" })
const ways: Record<string, Effect.Effect<unknown, unknown, SqlClient>> = {
  plain: SqlClient.use((sql) => sql.unsafe(text)),
  raw: SqlClient.use((sql) => sql.unsafe(text).raw),
  values: SqlClient.use((sql) => sql.unsafe(text).values),
  unprepared: SqlClient.use((sql) => sql.unsafe(text).unprepared),
  batched: SqlClient.use((sql) => sql.batch([sql.unsafe(text), sql.unsafe(text)])),
  streamed: SqlClient.use((sql) => Stream.runCollect(sql.unsafe(text).stream)),
  Drizzle: Drizzle.make().use((db) => db.execute(text))
}
const caller = SqlClient.use((sql) => Effect.map(sql.unsafe<{ id: string }>(text), ([row]) => row!.id))

/** What a query gives, or dies of, while a nested dispatch waits for it. */
const beside = Effect.fnUntraced(function* (
  nest: (wait: Effect.Effect<void>) => Effect.Effect<unknown, unknown, SqlClient>,
  query: Effect.Effect<unknown, unknown, SqlClient>
) {
  const [entered, asked] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
  const nested = nest(Effect.andThen(Deferred.succeed(entered, undefined), Deferred.await(asked)))
  const asking = Effect.andThen(Deferred.await(entered), Effect.exit(query)).pipe(
    Effect.tap(Deferred.succeed(asked, undefined))
  )
  const [, exit] = yield* inSpec(Effect.all([nested, asking], { concurrency: 2 }))
  return Exit.isFailure(exit) ? Cause.pretty(exit.cause) : exit.value
})

for (const database of databases) {
  const App = Layer.merge(Callers, Principal.layer({ id: "ada" })).pipe(Layer.provideMerge(database.layer))
  layer(App, { excludeTestServices: true })(`another principal's nested dispatch on ${database.name}`, (it) => {
    for (const [way, query] of Object.entries(ways)) {
      it.effect(`a ${way} query beside it is refused`, () =>
        Effect.map(beside(asBob, query), (told) => expect(told).toContain("run them one after the other"))
      )

      it.effect(`a ${way} query that it leaves for after the commit runs`, () =>
        Effect.gen(function* () {
          const sql = yield* SqlClient
          const exits: Array<string> = []
          yield* inSpec(asBob(sql.afterCommit(Effect.map(Effect.exit(query), ({ _tag }) => void exits.push(_tag)))))
          expect(exits).toEqual(["Success"])
        })
      )

      it.effect(`no ${way} query that races it sees its settings`, () =>
        Effect.gen(function* () {
          const nested = Effect.exit(asBob(Effect.fail(new Conflict({ message: "No." }))))
          const calls = Effect.replicateEffect(Effect.andThen(nested, asBob(Effect.void)), 3)
          const queries = Effect.replicateEffect(Effect.tap(Effect.exit(query), Effect.yieldNow), 60)
          const [, exits] = yield* inSpec(Effect.all([calls, queries], { concurrency: 2 }))
          expect(JSON.stringify(exits.filter(Exit.isSuccess))).not.toContain("bob")
        })
      )
    }

    it.effect("for an equal principal, a query is refused only if the hook sets something else", () =>
      Effect.gen(function* () {
        const seeded = (id: string) => (wait: Effect.Effect<void>) => {
          class Seeded extends ServiceSpec<Seeded>()("seeded", { description: "Wait." })
            .permissions(Permission.SignedIn)
            .service(() => wait) {}
          return Effect.provide(Seeded.dispatch(), [
            Layer.provide(Seeded.layer, Layer.succeed(ActingAs, id)),
            Principal.layer({ id: "ada" })
          ])
        }
        const under = (id: string) => Effect.provideService(beside(seeded(id), caller), ActingAs, "acme")
        expect(yield* under("globex")).toContain("run them one after the other")
        expect(yield* beside(seeded("globex"), caller)).toContain("run them one after the other")
        expect(yield* under("acme")).toBe("acme")
      })
    )

    it.effect("queries before and after it are the outer call's, whether or not it fails", () =>
      Effect.gen(function* () {
        const failed = Effect.andThen(Effect.exit(asBob(Effect.fail(new Conflict({ message: "No." })))), caller)
        expect(yield* inSpec(Effect.all([caller, asBob(caller), caller, failed]))).toEqual(["ada", "bob", "ada", "ada"])
      })
    )

    it.effect("other nested dispatches, and the store, may run beside it", () =>
      Effect.gen(function* () {
        const calls = [asBob(caller), inSpec(caller), asBob(inSpec(caller)), inSpec(asBob(caller))]
        const stored = Effect.replicateEffect(open, 20)
        const [ids] = yield* inSpec(
          Effect.all([Effect.all(calls, { concurrency: "unbounded" }), stored], { concurrency: 2 })
        )
        expect(ids).toEqual(["bob", "ada", "bob", "bob"])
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
