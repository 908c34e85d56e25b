import { expect, layer } from "@effect/vitest"
import { PGlite } from "@electric-sql/pglite"
import { count, eq, relations, sql, sum } from "drizzle-orm"
import * as Pg from "drizzle-orm/pg-core"
import { drizzle } from "drizzle-orm/pglite"
import { Effect, Exit, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Async, Conflict, Permission, Principal, ServiceSpec, Transactor } from "effect-spec-agents"
import { Drizzle } from "effect-spec-agents/drizzle"
import { databases, snapshot } from "../../store/test/databases.ts"

const mood = Pg.pgEnum("mood", ["calm", "so so"])
const bytes = Pg.customType<{ data: Array<number>; driverData: Uint8Array }>({
  dataType: () => "bytea",
  toDriver: (value) => Uint8Array.from(value),
  fromDriver: (value) => [...value]
})
const instant = new Date("2024-02-29T23:59:58.123Z")
const samples = {
  small: [Pg.smallint(), -3],
  safe: [Pg.bigint({ mode: "number" }), 2 ** 50],
  huge: [Pg.bigint({ mode: "bigint" }), 2n ** 62n + 1n],
  money: [Pg.numeric({ precision: 30, scale: 2 }), "12345678901234567890.10"],
  single: [Pg.real(), 0.1],
  double: [Pg.doublePrecision(), 1e-300],
  flag: [Pg.boolean(), false],
  words: [Pg.text(), 'it\'s "é" \\ $1'],
  padded: [Pg.char({ length: 3 }), "ab "],
  uuid: [Pg.uuid(), "7d444840-9dc0-11d1-b245-5ffdce74fad2"],
  json: [Pg.json(), [1, { a: null }]],
  jsonb: [Pg.jsonb(), { a: ["b", 1.5] }],
  jsontext: [Pg.jsonb(), "plain"],
  day: [Pg.date(), "2024-02-29"],
  clock: [Pg.time(), "12:34:56.789"],
  wall: [Pg.timestamp(), instant],
  zoned: [Pg.timestamp({ withTimezone: true }), instant],
  micros: [Pg.timestamp({ mode: "string" }), "2024-02-29 23:59:58.123456"],
  span: [Pg.interval(), "1 mon 2 days 03:00:00"],
  address: [Pg.inet(), "192.0.2.1"],
  spot: [Pg.point(), [1.5, 2]],
  mood: [mood(), "so so"],
  bytes: [bytes(), [0, 255]],
  tags: [Pg.text().array(), ["a,b", 'c"\\', "", "NULL", null]],
  grid: [
    Pg.integer().array().array(),
    [
      [1, 2],
      [3, 4]
    ]
  ],
  flags: [Pg.boolean().array(), [true, false]],
  moods: [mood().array(), ["calm", "so so"]],
  prices: [Pg.numeric().array(), ["1.10"]],
  instants: [Pg.timestamp({ withTimezone: true }).array(), [instant]],
  documents: [Pg.jsonb().array(), [{ a: "b" }]]
} as const
const column = (at: 0 | 1) => Object.fromEntries(Object.entries(samples).map(([name, pair]) => [name, pair[at]]))

const teams = Pg.pgTable("teams", { id: Pg.integer().primaryKey(), name: Pg.text() })
const things = Pg.pgTable("things", { id: Pg.integer(), team: Pg.integer(), ...(column(0) as {}) })
const schema = {
  teams,
  things,
  ofTeams: relations(teams, ({ many }) => ({ things: many(things) })),
  ofThings: relations(things, ({ one }) => ({ owner: one(teams, { fields: [things.team], references: [teams.id] }) }))
}
const Db = Drizzle.make({ schema })

const tour = async (db: Drizzle.Database<typeof schema>) => {
  const columns = Pg.getTableConfig(things).columns.map((each) => `"${each.name}" ${each.getSQLType()}`)
  await db.execute("create type mood as enum ('calm', 'so so')")
  await db.execute("create table teams (id integer primary key, name text)")
  await db.execute(`create table things (${columns})`)
  await db.insert(teams).values([
    { id: 1, name: "one" },
    { id: 2, name: "two" }
  ])
  return {
    inserted: await db
      .insert(things)
      .values([{ id: 7, team: 1, ...column(1) }, { id: 8 }])
      .returning(),
    joined: await db.select().from(teams).leftJoin(things, eq(things.team, teams.id)).orderBy(teams.id),
    related: await db.query.teams.findMany({ with: { things: { with: { owner: true } } }, orderBy: teams.id }),
    totals: await db.select({ count: count(), sum: sum(teams.id) }).from(teams),
    counted: await db.$count(teams),
    raw: (await db.execute(sql`select count(*), ${"a"}::text as a, array[1, null] as b from teams`)).rows,
    prepared: await db
      .select()
      .from(teams)
      .where(eq(teams.id, sql.placeholder("id")))
      .prepare("p")
      .execute({ id: 2 }),
    duplicate: await db
      .insert(teams)
      .values({ id: 1 })
      .catch(({ cause }) => [cause.code, cause.constraint]),
    nested: await db.transaction(async (tx) => {
      await tx.insert(teams).values({ id: 3 })
      const undone = await tx
        .transaction(async (inner) => {
          await inner.insert(teams).values({ id: 4 })
          inner.rollback()
        })
        .catch(String)
      return [undone, await tx.select().from(teams).orderBy(teams.id)]
    })
  }
}

let reference: ReturnType<typeof tour> | undefined
const onOwnDriver = async () => {
  const client = await PGlite.create({ loadDataDir: await Effect.runPromise(snapshot) })
  return tour(drizzle({ client, schema }) as never).finally(() => client.close())
}

const has = (id: number) => Db.use(async (db) => (await db.$count(teams, eq(teams.id, id))) === 1)

const serve = (body: (db: Drizzle.Database<typeof schema>) => Promise<unknown>) => {
  class Write extends ServiceSpec<Write>()("write", {
    description: "Writes.",
    reads: { id: Schema.optionalKey(Schema.Int) }
  })
    .permissions(Permission.SignedIn)
    .service(() => Db.use(body)) {}
  return Effect.provide(Write.dispatch({}), [Write.layer, Principal.layer({ id: "ada" })])
}

for (const database of databases) {
  layer(database.layer, { excludeTestServices: true })(database.name, (it) => {
    it.effect("gives the values that Drizzle's own driver gives", () =>
      Effect.gen(function* () {
        const ours = yield* Db.use(tour)
        expect(ours.inserted[0]).toEqual({ id: 7, team: 1, ...column(1) })
        expect(ours).toEqual(yield* Effect.promise(() => (reference ??= onOwnDriver())))
        expect((yield* Db.use((db) => db.update(teams).set({ name: "x" }))).rowCount).toBe(3)
      })
    )

    it.effect("a refusal undoes the call's writes, those of db.transaction too", () =>
      Effect.gen(function* () {
        const refused = serve(async (db) => {
          await db.insert(teams).values({ id: 10 })
          await db.transaction((tx) => tx.insert(teams).values({ id: 11 }))
          throw new Conflict()
        })
        expect((yield* Effect.flip(refused))._tag).toBe("Conflict")
        expect([yield* has(10), yield* has(11)]).toEqual([false, false])
      })
    )

    it.effect("a db made from the run of Async.use is in the transaction too", () =>
      Effect.gen(function* () {
        const refused = Async.use({ sql: SqlClient }, async (_, { run }) => {
          await Db.on(run).transaction((tx) => tx.insert(teams).values({ id: 15 }))
          throw new Conflict({ message: `Saw ${await Db.on(run).$count(teams, eq(teams.id, 15))}.` })
        })
        expect((yield* Effect.flip((yield* Transactor).transact(refused))).message).toBe("Saw 1.")
        expect(yield* has(15)).toBe(false)
      })
    )

    it.effect("a failed db.transaction undoes only its own writes", () =>
      Effect.gen(function* () {
        yield* serve(async (db) => {
          await db.insert(teams).values({ id: 20 })
          const failed = db.transaction(async (tx) => {
            await tx.insert(teams).values({ id: 21 })
            await tx.insert(teams).values({ id: 20 })
          })
          await expect(failed).rejects.toMatchObject({ cause: { code: "23505" } })
        })
        expect([yield* has(20), yield* has(21)]).toEqual([true, false])
      })
    )

    it.effect("a deadlock is tried again from a clean state", () =>
      Effect.gen(function* () {
        let attempts = 0
        yield* serve(async (db) => {
          await db.insert(teams).values({ id: 30 })
          if (++attempts === 1) await db.execute("do $$ begin raise using errcode = '40P01'; end $$")
        })
        expect([attempts, yield* has(30)]).toEqual([2, true])
      })
    )

    it.effect("a query or transaction that outlives the call is refused", () =>
      Effect.gen(function* () {
        let kept!: Drizzle.Database<typeof schema>
        yield* serve(async (db) => void (kept = db))
        yield* Effect.promise(async () => {
          const ended = { cause: { message: expect.stringContaining("already ended") } }
          await expect(kept.insert(teams).values({ id: 40 })).rejects.toMatchObject(ended)
          await expect(kept.transaction((tx) => tx.insert(teams).values({ id: 40 }))).rejects.toThrow("already ended")
        })
        expect(yield* has(40)).toBe(false)
      })
    )

    it.effect("shares the SqlClient's transaction, and a query from outside does not fall into it", () =>
      Effect.gen(function* () {
        const client = yield* SqlClient
        const outside = Effect.runPromiseWith(yield* Effect.context<SqlClient>())
        let written!: Promise<unknown>
        const undone = Effect.gen(function* () {
          yield* client`insert into teams (id) values (50)`
          written = outside(Db.use((db) => db.insert(teams).values({ id: 51 })))
          return yield* Effect.fail(yield* has(50))
        })
        expect(yield* Effect.exit((yield* Transactor).transact(undone))).toEqual(Exit.fail(true))
        yield* Effect.promise(() => written)
        expect([yield* has(50), yield* has(51)]).toEqual([false, true])
      })
    )
  })
}
