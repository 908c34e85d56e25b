import { describe, expect, layer } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { CurrentTransformer } from "effect/sql/Statement"
import { type AnySpec, Conflict, Paging, SelectorSpec, ServiceSpec, Transactor, Unrestricted } from "effect-spec-agents"
import type { CallHooks } from "#kernel"
import { databases, postgres } from "../../store/test/databases.ts"
import { defectOf, description, hosted, Id } from "./fixtures.ts"

type Write<A> = Effect.Effect<A, SqlError | Conflict, SqlClient>

const run = (spec: AnySpec, raw?: unknown, options?: CallHooks) =>
  Effect.provide(hosted(spec, raw, options), spec.layer as Layer.Layer<unknown, never, SqlClient | Transactor>)

const writing = (write: Write<unknown>, options: { atomic?: boolean; presenter?: typeof Id } = {}) =>
  ServiceSpec<unknown>()("write", { description, ...options })
    .permissions(Unrestricted)
    .service(() => write as Write<never>)

const execute = (statement: string) => SqlClient.use((sql) => sql.unsafe(statement))
const insert = (id: number) => SqlClient.use((sql) => sql`insert into notes values (${id})`)
const raise = (code: string) => execute(`do $$ begin raise exception 'raised' using errcode = '${code}'; end $$`)

/** The ids that were committed since it was last asked. */
const committed = SqlClient.use((sql) =>
  Effect.map(sql<{ id: number }>`delete from notes returning id`, (rows) => rows.map(({ id }) => id).sort())
)

const tables = Layer.effectDiscard(
  Effect.forEach(
    [
      "create table notes (id integer primary key)",
      "create table promises (id integer unique deferrable initially deferred)",
      "create table parts (id integer primary key, kind text, shelf_no integer)",
      "insert into parts select n, (array['nut', 'bolt', null])[n % 3 + 1], n % 2 from generate_series(30, 1, -1) n"
    ],
    execute
  )
)

describe.each(databases)("$name", (database) => {
  const services = Layer.provideMerge(Layer.merge(Transactor.layerSql, tables), database.client)

  layer(services, { excludeTestServices: true })((it) => {
    it.effect("a call commits its write together with the host's", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        yield* run(
          writing(insert(1)),
          {},
          { beforeCommit: () => Effect.orDie(Effect.as(sql`insert into notes values (2)`, {})) }
        )
        expect(yield* committed).toEqual([1, 2])
      })
    )

    it.effect("a write beside a nested call that fails is never reported as committed, and a read does no harm", () =>
      Effect.gen(function* () {
        const beside = Effect.fnUntraced(function* (query: Write<unknown>) {
          const [opened, queried] = [yield* Deferred.make(), yield* Deferred.make()]
          const inner = Effect.all([Deferred.succeed(opened, undefined), Deferred.await(queried), new Conflict()])
          const plain = Effect.all([Deferred.await(opened), query, Deferred.succeed(queried, undefined)])
          const both = Effect.all([Effect.ignore(run(writing(inner))), plain], { concurrency: 2 })
          const exit = yield* Effect.exit(run(writing(Effect.asVoid(Effect.andThen(both, insert(2))))))
          return [exit._tag, yield* committed]
        })
        expect(yield* beside(insert(1))).toEqual(["Failure", []])
        expect(yield* beside(execute("select count(*) from notes"))).toEqual(["Success", [2]])
      })
    )

    it.effect("a failure, a defect, an output that does not fit or a failing host rolls everything back", () =>
      Effect.gen(function* () {
        const calls = [
          run(writing(Effect.andThen(insert(1), new Conflict()))),
          run(writing(Effect.andThen(insert(2), Effect.die("bug")))),
          run(writing(Effect.as(insert(3), { id: "three" }), { presenter: Id })),
          run(writing(insert(4)), {}, { beforeCommit: () => Effect.die("the store is down") })
        ]
        for (const call of calls) expect((yield* Effect.exit(call))._tag).toBe("Failure")
        expect(yield* committed).toEqual([])
      })
    )

    it.effect("an interrupted call rolls back", () =>
      Effect.gen(function* () {
        const written = yield* Deferred.make<void>()
        const write = insert(1).pipe(Effect.andThen(Deferred.succeed(written, undefined)), Effect.andThen(Effect.never))
        const fiber = yield* Effect.forkChild(run(writing(write)))
        yield* Deferred.await(written)
        yield* Fiber.interrupt(fiber)
        expect(yield* committed).toEqual([])
      })
    )

    it.effect("an approval that the gate used up comes back when the write fails", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        yield* insert(7)
        const gate = () => Effect.orDie(Effect.map(sql`delete from notes returning id`, (rows) => rows.length === 1))
        expect(yield* Effect.flip(run(writing(Effect.fail(new Conflict())), {}, { gate }))).toBeInstanceOf(Conflict)
        yield* run(writing(Effect.void), {}, { gate })
        expect(yield* Effect.flip(run(writing(Effect.void), {}, { gate }))).toMatchObject({ _tag: "ApprovalRequired" })
      })
    )

    it.effect("with atomic: false, a call that fails keeps what it wrote", () =>
      Effect.gen(function* () {
        yield* Effect.flip(run(writing(Effect.andThen(insert(1), new Conflict()), { atomic: false })))
        expect(yield* committed).toEqual([1])
      })
    )

    it.effect("a bulk call commits all of its items or none", () =>
      Effect.gen(function* () {
        const spec = ServiceSpec<unknown>()("add", { description, bulk: true, reads: Id.fields })
          .permissions(Unrestricted)
          .service(({ args }) => insert(args.id))
        expect(yield* defectOf(run(spec, { items: [{ id: 1 }, { id: 2 }, { id: 1 }] }))).toContain("SqlError")
        expect(yield* committed).toEqual([])
        yield* run(spec, { items: [{ id: 1 }, { id: 2 }] })
        expect(yield* committed).toEqual([1, 2])
      })
    )

    it.effect("a SQL error that the service catches does not pass for a commit", () =>
      Effect.gen(function* () {
        expect(yield* defectOf(run(writing(Effect.andThen(insert(1), Effect.ignore(insert(1))))))).toContain("SqlError")
        expect(yield* committed).toEqual([])
      })
    )

    it.effect("a constraint that fails at commit fails the call", () =>
      Effect.gen(function* () {
        expect(yield* defectOf(run(writing(execute("insert into promises values (1), (1)"))))).toContain("SqlError")
      })
    )

    it.effect("a spec inside another can fail alone, and falls with the outer one", () =>
      Effect.gen(function* () {
        const inner = (write: Write<unknown>) => Effect.provide(Effect.exit(run(writing(write))), Transactor.layerSql)
        yield* run(writing(Effect.all([insert(1), inner(Effect.andThen(insert(2), insert(2))), inner(insert(3))])))
        expect(yield* committed).toEqual([1, 3])
        yield* Effect.flip(run(writing(Effect.andThen(inner(insert(4)), new Conflict()))))
        expect(yield* committed).toEqual([])
      })
    )

    /** A write that the database refuses with this code the first few times. */
    const flaky = (code: string, failures: number) => {
      let attempts = 0
      const write = Effect.andThen(insert(1), () => (++attempts <= failures ? raise(code) : Effect.void))
      return { write, attempts: () => attempts }
    }

    it.effect.each<[string, string, number, number, Array<number>]>([
      ["a serialization failure is retried", "40001", 2, 3, [1]],
      ["a deadlock is retried", "40P01", 2, 3, [1]],
      ["retries end after the fifth attempt", "40001", 9, 5, []],
      ["a connection failure is not retried", "08006", 1, 1, []],
      ["a unique violation is not retried", "23505", 1, 1, []]
    ])("%s", ([, code, failures, expected, ids]) =>
      Effect.gen(function* () {
        const { write, attempts } = flaky(code, failures)
        const exit = yield* Effect.exit(run(writing(write)))
        expect([attempts(), yield* committed, exit._tag === "Success"]).toEqual([expected, ids, ids.length > 0])
      })
    )

    it.effect("a collision in an inner spec, even one made a defect, starts the outer one afresh", () =>
      Effect.gen(function* () {
        const { write, attempts } = flaky("40001", 1)
        let outer = 0
        const inner = Effect.provide(Effect.orDie(run(writing(Effect.orDie(write)))), Transactor.layerSql)
        yield* run(
          writing(
            Effect.andThen(
              Effect.sync(() => outer++),
              inner
            )
          )
        )
        expect([outer, attempts(), yield* committed]).toEqual([2, 2, [1]])
      })
    )

    // Only a server has two connections.
    if (database === postgres) {
      it.effect("two calls that really deadlock both commit, once", () =>
        Effect.gen(function* () {
          const locked = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
          let attempts = 0
          const side = (own: number) =>
            Effect.gen(function* () {
              attempts++
              yield* execute("set local deadlock_timeout = '20ms'")
              yield* insert(own)
              yield* execute(`select pg_advisory_xact_lock(${own})`)
              yield* Deferred.succeed(locked[own]!, undefined)
              yield* Deferred.await(locked[1 - own]!)
              yield* execute(`select pg_advisory_xact_lock(${1 - own})`)
            })
          yield* Effect.all([run(writing(side(0))), run(writing(side(1)))], { concurrency: 2 })
          expect(attempts).toBeGreaterThan(2)
          expect(yield* committed).toEqual([0, 1])
        })
      )
    }

    const Parts = SelectorSpec<unknown>()("parts", {
      kind: "list",
      description,
      presenter: Id,
      filters: { kind: Schema.NullOr(Schema.String), id: Schema.Array(Schema.Int) },
      sorts: ["shelf", "id"]
    })
      .selector((filters) =>
        SqlClient.useSync((sql) =>
          Paging.fromSql(sql<{ id: number }>`select * from parts where id <= ${12}`, {
            key: "id",
            filters,
            sorts: { shelf: "shelf_no" }
          })
        )
      )
      .permissions(Unrestricted)
    const ids = (raw: object) =>
      Effect.map(run(Parts, raw), ({ items }) => (items as Array<{ id: number }>).map(({ id }) => id))

    it.effect("a query is filtered by a value, null or a list of values, and text stays text", () =>
      Effect.gen(function* () {
        expect(yield* ids({ kind: "nut" })).toEqual([3, 6, 9, 12])
        expect(yield* ids({ kind: null })).toEqual([2, 5, 8, 11])
        expect(yield* ids({ kind: "nut", id: [1, 3, 30] })).toEqual([3])
        expect(yield* ids({ id: [] })).toEqual([])
        expect(yield* ids({ kind: "nut' or 'a' = 'a" })).toEqual([])
      })
    )

    it.effect("ties are broken by the key, so that every row is on exactly one page", () =>
      Effect.gen(function* () {
        const pages = yield* Effect.forEach([1, 2, 99], (page) => ids({ page, limit: 5, ordering: ["-shelf"] }))
        expect(pages).toEqual([
          [1, 3, 5, 7, 9],
          [11, 2, 4, 6, 8],
          [10, 12]
        ])
        expect(yield* ids({ limit: 3, ordering: ["shelf", "-id"] })).toEqual([12, 10, 8])
      })
    )

    it.effect("the database counts and pages, in two statements", () =>
      Effect.gen(function* () {
        const statements: Array<string> = []
        const page = yield* Effect.provideService(run(Parts, { limit: 5, page: 2 }), CurrentTransformer, (statement) =>
          Effect.sync(() => (statements.push(statement.compile()[0]), statement))
        )
        expect(page).toMatchObject({ page: 2, totalPages: 3, hasNext: true })
        expect(statements).toEqual([
          expect.stringMatching(/^select count/),
          expect.stringMatching(/limit \$\d offset \$\d$/)
        ])
      })
    )
  })
})
