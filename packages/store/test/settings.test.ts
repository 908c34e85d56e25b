import { expect, layer } from "@effect/vitest"
import { sql as drizzleSql } from "drizzle-orm"
import { Cause, Context, Deferred, Effect, Exit, Fiber, Layer } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import type { Connection } from "effect/sql/SqlConnection"
import { Conflict, Permission, Principal, RowSecurity, ServiceSpec, Transactor } from "effect-spec-agents"
import { Drizzle } from "effect-spec-agents/drizzle"
import { databases, pglite } from "./databases.ts"

type Sql<A = unknown> = Effect.Effect<A, unknown, SqlClient | Transactor>

const run = (text: string, ...params: Array<unknown>) => SqlClient.use((sql) => sql.unsafe(text, params))
const inTransaction = <A, E, R>(effect: Effect.Effect<A, E, R>) => SqlClient.use((sql) => sql.withTransaction(effect))
const set = (name: string, value: string) => run("select set_config($1::text, $2::text, true)", name, value)
const get = (name: string) =>
  Effect.map(run("select coalesce(current_setting($1::text, true), '') as value", name), ([row]) => row!.value)
const told = (exit: Exit.Exit<unknown, unknown>) => (Exit.isFailure(exit) ? Cause.pretty(exit.cause) : exit.value)
const Db = Drizzle.make()

// Only `app.tenant` is in a policy, and only `fn.*` in a function. Any other name is known from statements alone.
const Schema = Layer.effectDiscard(
  Effect.forEach(
    [
      "create table letters as select unnest(array['a', 'b']) as tenant",
      "alter table letters enable row level security",
      "create policy own on letters using (tenant = current_setting('app.tenant', true))",
      "grant select on letters to pg_monitor",
      "create table log (line text)",
      "create function enter(id text) returns void language plpgsql as $$ begin perform set_config('fn.one', id, true); end $$",
      "create function enter_too(id text) returns text language sql return set_config('fn.two', id, true)",
      "create function enter_deep(id text) returns void language sql as 'select enter(id)'",
      "create function extension() returns text language sql return set_config('plpgsql.variable_conflict', 'error', true)"
    ],
    (text) => run(text)
  )
)

/** Dispatches an effect for a principal, under a hook. */
const dispatched = <A, E, R>(id: string, hook: (id: string) => Sql, effect: Effect.Effect<A, E, R>) =>
  Effect.gen(function* () {
    const services = yield* Effect.context<R>()
    let value: A | undefined
    const service = Effect.updateContext(effect, (own: Context.Context<never>) => Context.merge(services, own))
    class Call extends ServiceSpec<Call>()(`as_${id}`, { description: "Run the test." })
      .permissions(Permission.SignedIn)
      .service(() => Effect.map(Effect.orDie(service), (result) => void (value = result))) {}
    const security = RowSecurity.layer(({ principal }) => Effect.orDie(hook(principal.id)))
    yield* Effect.provide(Call.dispatch(), [Layer.provide(Call.layer, security), Principal.layer({ id })])
    return value!
  })

const hooks: Record<string, readonly [name: string, hook: (id: string) => Sql]> = {
  "set_config with a literal name": ["own.id", (id) => run("select set_config('own.id', $1::text, true)", id)],
  "set_config with a parameter": ["own.id", (id) => set("own.id", id)],
  "names in JSON": [
    "own.id",
    (id) => run("select set_config(key, value, true) from json_each_text($1::text::json)", `{"own.id":"${id}"}`)
  ],
  "SET LOCAL": ["own.id", (id) => run(`SET LOCAL Own.Id TO '${id}'`)],
  "SET LOCAL with quotes": ["own.größe.id", (id) => run(`set local "own"."größe"."id" = '${id}'`)],
  "a batch": [
    "own.id",
    (id) => SqlClient.use((sql) => sql.batch([sql`select 1`, sql.unsafe(`set local own.id = ${id}`)]))
  ],
  withLoginRole: ["own.id", (id) => RowSecurity.withLoginRole(set("own.id", id))],
  Drizzle: ["own.id", (id) => Db.use((db) => db.execute(drizzleSql`select set_config(${"own.id"}, ${id}, true)`))],
  "a function that calls another": ["fn.one", (id) => run("select enter_deep($1::text)", id)],
  "a function with a standard body": ["fn.two", (id) => run("select enter_too($1::text)", id)],
  "a computed name that a policy reads": [
    "app.tenant",
    (id) => run("select set_config('app' || chr(46) || 'tenant', $1::text, true)", id)
  ],
  "one of the server's own settings": ["application_name", (id) => set("application_name", id)]
}

const tenancy = (id: string) => Effect.andThen(set("app.tenant", id), run("set local role pg_monitor"))
const letters = Effect.map(run("select tenant from letters"), (rows) => rows.map(({ tenant }) => tenant))

/** A Transactor on a connection that the `SqlClient` has lent, as an ORM's own would be. */
const Orm = Context.Reference<Connection | undefined>("Orm", { defaultValue: () => undefined })
const query = (text: string, params: ReadonlyArray<unknown> = []) =>
  Orm.use((open) => Effect.orDie(open!.execute(text, params, undefined)))
const ormTransactor = (sql: SqlClient): Transactor["Service"] => ({
  connection: Orm,
  isOpen: Orm.useSync(Boolean),
  transact: (effect) => {
    const between = (begin: string, commit: string, rollback: string) =>
      Effect.andThen(query(begin), effect).pipe(
        Effect.onExit((exit) => query(Exit.isSuccess(exit) ? commit : rollback))
      )
    const outermost = Effect.provideServiceEffect(
      between("begin", "commit", "rollback"),
      Orm,
      Effect.orDie(sql.reserve)
    )
    return Orm.use((open) =>
      open ? between("savepoint s", "release s", "rollback to s") : Effect.scoped(outermost)
    ) as never
  }
})

for (const database of databases) {
  layer(Layer.provideMerge(Layer.merge(Schema, Transactor.layerSql), database.client), { excludeTestServices: true })(
    database.name,
    (it) => {
      for (const [way, [name, hook]] of Object.entries(hooks)) {
        it.effect(`the app's transaction gets back what a hook set by ${way}`, () =>
          Effect.gen(function* () {
            const steps = Effect.all([set(name, "a"), dispatched("b", hook, get(name)), get(name)])
            expect((yield* inTransaction(steps)).slice(1)).toEqual(["b", "a"])
          })
        )

        it.effect(`an outer dispatch is left nothing that a nested hook set by ${way}`, () =>
          Effect.gen(function* () {
            const steps = Effect.all([get(name), dispatched("b", hook, get(name)), get(name)])
            const [before, ...rest] = yield* dispatched("a", () => Effect.void, steps)
            expect(rest).toEqual(["b", before])
          })
        )
      }

      it.effect("the app's next query has its own tenant and role, however the dispatch ended", () =>
        Effect.gen(function* () {
          const asB = (effect: Sql) => dispatched("b", tenancy, effect)
          const failed = Effect.andThen(Effect.exit(asB(Effect.fail(new Conflict()))), letters)
          expect(
            yield* inTransaction(Effect.andThen(tenancy("a"), Effect.all([asB(letters), letters, failed])))
          ).toEqual([["b"], ["a"], ["a"]])
          expect(yield* inTransaction(Effect.all([asB(letters), letters]))).toEqual([["b"], ["a", "b"]])
        })
      )

      it.effect("what a service sets is put back too, and what it writes stays", () =>
        Effect.gen(function* () {
          const service = Effect.all([
            set("own.reason", "b"),
            run("set local lock_timeout = 7"),
            run("insert into log values ('kept')")
          ])
          const after = Effect.all([get("own.reason"), get("lock_timeout")])
          expect(
            yield* inTransaction(
              Effect.andThen(
                dispatched("b", () => Effect.void, service),
                after
              )
            )
          ).toEqual(["", "0"])
          expect(yield* run("select line from log")).toEqual([{ line: "kept" }])
        })
      )

      // PGlite never gives a session's user back, even as a transaction ends.
      it.effect.skipIf(database === pglite)(
        "a hook may make its own dispatch read-only, or change the session's user",
        () =>
          Effect.gen(function* () {
            const names = Effect.forEach(["transaction_read_only", "session_authorization", "role"], get)
            const hook = () =>
              Effect.all([run("set transaction read only"), run("set local session authorization pg_monitor")])
            const [, before, during, after] = yield* inTransaction(
              Effect.all([run("set local role pg_read_all_data"), names, dispatched("b", hook, names), names])
            )
            expect([during.slice(0, 2), after]).toEqual([["on", "pg_monitor"], before])
          })
      )

      for (const [where, around] of Object.entries({
        "by itself": (effect: Sql) => effect,
        "in the app's transaction": inTransaction
      })) {
        it.effect(`a nested dispatch does not inherit what only the outer hook set, ${where}`, () =>
          Effect.gen(function* () {
            const grant = Effect.all([set("own.admin", "yes"), run("select enter('yes')")])
            const hook = (id: string) => Effect.andThen(set("own.id", id), id === "admin" ? grant : Effect.void)
            const seen = Effect.map(Effect.forEach(["own.id", "own.admin", "fn.one"], get), String)
            const nested = Effect.all([
              dispatched("b", hook, Effect.all([seen, dispatched("admin", hook, dispatched("c", hook, seen))])),
              dispatched("admin", (id) => set("own.id", id), seen),
              seen
            ])
            expect(yield* around(dispatched("admin", hook, nested))).toEqual([
              ["b,,", "c,,"],
              "admin,,",
              "admin,yes,yes"
            ])
          })
        )
      }

      it.effect("a nested dispatch has what the app itself set, where the outer hook changed that", () =>
        Effect.gen(function* () {
          const nested = dispatched(
            "a",
            () => set("own.region", "us"),
            dispatched("b", () => Effect.void, get("own.region"))
          )
          expect(yield* inTransaction(Effect.andThen(set("own.region", "eu"), nested))).toBe("eu")
        })
      )

      it.effect("a nested dispatch leaves alone an extension's setting, which its role may not change", () =>
        Effect.gen(function* () {
          const hook = (id: string) => Effect.andThen(run("select enter($1::text)", id), tenancy(id))
          expect(yield* dispatched("a", hook, Effect.all([dispatched("b", hook, letters), letters]))).toEqual([
            ["b"],
            ["a"]
          ])
        })
      )

      /** Forks a dispatch for tenant b, and waits until it is in its service. */
      const held = Effect.gen(function* () {
        const [entered, released] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
        const wait = Effect.andThen(Deferred.succeed(entered, undefined), Deferred.await(released))
        const fiber = yield* Effect.forkDetach(dispatched("b", tenancy, wait))
        yield* Deferred.await(entered)
        return { end: Effect.andThen(Deferred.succeed(released, undefined), Fiber.await(fiber)) }
      })

      it.effect("the app's own query beside a dispatch is refused, unless it has the login role", () =>
        Effect.gen(function* () {
          yield* tenancy("a")
          const { end } = yield* held
          for (const read of [letters, Db.use((db) => db.execute("select from letters"))] as Array<Sql>) {
            expect(told(yield* Effect.exit(read))).toContain("the app's transaction: a query ran beside as_b")
          }
          expect(yield* RowSecurity.withLoginRole(letters)).toEqual(["a", "b"])
          expect([(yield* end)._tag, yield* letters]).toEqual(["Success", ["a"]])
        }).pipe(inTransaction)
      )

      it.effect("a dispatch that outlives the app's transaction neither holds it up nor touches the next", () =>
        Effect.gen(function* () {
          const { end } = yield* inTransaction(Effect.andThen(tenancy("a"), held))
          const next = Effect.andThen(tenancy("b"), Effect.all([letters, Effect.map(end, told), letters]))
          expect(yield* inTransaction(next)).toEqual([["b"], expect.stringContaining("already ended"), ["b"]])
        })
      )

      it.effect(
        "a Transactor of the app's own gets its settings back through its query, and is refused without one",
        () =>
          Effect.gen(function* () {
            const transactor = ormTransactor(yield* SqlClient)
            const hook = (id: string) =>
              query("select set_config('app.tenant', $1::text, true), set_config('role', 'pg_monitor', true)", [id])
            const read = query("select tenant from letters")
            const steps = Effect.all([dispatched("b", hook, read), read])
            const inOpen = transactor.transact(Effect.andThen(hook("a"), steps))
            const expected = [[{ tenant: "b" }], [{ tenant: "a" }]]
            expect(yield* Effect.provideService(inOpen, Transactor, { ...transactor, query })).toEqual(expected)
            expect(yield* Effect.provideService(dispatched("a", hook, steps), Transactor, transactor)).toEqual(expected)
            expect(told(yield* Effect.exit(Effect.provideService(inOpen, Transactor, transactor)))).toContain(
              "give the Transactor a query"
            )
          })
      )

      it.effect("a hook that sets through the SqlClient is refused where the Transactor does not use that", () =>
        Effect.gen(function* () {
          const transactor = ormTransactor(yield* SqlClient)
          for (const hook of [tenancy, hooks.Drizzle![1]]) {
            const call = Effect.provideService(dispatched("b", hook, Effect.void), Transactor, transactor)
            expect(told(yield* Effect.exit(call))).toContain("which the Transactor does not use")
          }
        })
      )

      it.effect("a hook's setting that would stay on the connection is refused before it is made", () =>
        Effect.gen(function* () {
          const lasting = [
            "set own.id = 'b'",
            "SET ROLE pg_monitor",
            "select set_config('own.id', lower(('B')), FALSE)"
          ]
          for (const hook of lasting.flatMap((text): Array<Sql> => [run(text), Db.use((db) => db.execute(text))])) {
            expect(told(yield* Effect.exit(dispatched("b", () => hook, Effect.void)))).toContain("use SET LOCAL")
          }
          const local = () => run("select set_config('own.id', coalesce(null, false)::text, true)")
          expect([yield* dispatched("b", local, get("own.id")), yield* get("own.id")]).toEqual(["false", ""])
        })
      )

      it.effect("a spec on another Transactor than the hook's is refused", () =>
        Effect.gen(function* () {
          class Loose extends ServiceSpec<Loose>()("loose", { description: "Do nothing." })
            .permissions(Permission.SignedIn)
            .service(() => Effect.void) {}
          const spec = Loose.layer.pipe(
            Layer.provide(Transactor.layerNone),
            Layer.provide(RowSecurity.layer(() => Effect.void))
          )
          const call = Effect.provide(Loose.dispatch(), [spec, Principal.layer({ id: "a" })])
          expect(told(yield* Effect.exit(call))).toContain("put both on the same one")
        })
      )
    }
  )
}
