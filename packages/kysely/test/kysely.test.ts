import { describe, expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Async, Conflict, Transactor } from "effect-spec-agents"
import { KyselyDb } from "effect-spec-agents/kysely"
import { CamelCasePlugin, Kysely, PostgresDialect, sql } from "kysely"
import { jsonArrayFrom } from "kysely/helpers/postgres"
import pg from "pg"
import { databases, serverUrl, throwawayUrl } from "../../store/test/databases.ts"

const instant = new Date("2024-02-29T23:59:58.123Z")
const samples = {
  smallint: -3,
  bigint: "4611686018427387905",
  numeric: "12345678901234567890.10",
  real: 0.1,
  boolean: false,
  text: 'it\'s "é" \\ $1',
  uuid: "7d444840-9dc0-11d1-b245-5ffdce74fad2",
  jsonb: { a: ["b", 1.5] },
  date: new Date(2024, 1, 29),
  time: "12:34:56.789",
  timestamp: instant,
  timestamptz: instant,
  bytea: Buffer.of(0, 255),
  "text[]": ["a,b", 'c"\\', "", "NULL", null],
  "integer[][]": [[1], [2]],
  "timestamptz[]": [instant],
  "jsonb[]": [{ a: "b" }],
  "bytea[]": [Buffer.of(92)]
}

const plugins = [new CamelCasePlugin({ maintainNestedObjectKeys: true })]
const Db = KyselyDb.make({ plugins })

const tour = async (db) => {
  const columns = Object.keys(samples).map((type) => `"${type}" ${type}`)
  await sql.raw(`create table things (${columns})`).execute(db)
  await db.schema
    .createTable("teams")
    .addColumn("teamId", "integer", (it) => it.primaryKey())
    .execute()
  const add = (db, teamId: number) => db.insertInto("teams").values({ teamId }).execute()
  const controlled = async () => {
    const tx = await db.startTransaction().execute()
    await add(tx, 2)
    const point = await tx.savepoint('a"b').execute()
    await add(point, 3)
    await point.rollbackToSavepoint('a"b').execute()
    await tx.commit().execute()
    return db.selectFrom("teams").selectAll().execute()
  }
  return {
    inserted: await db.insertInto("things").values(samples).returningAll().executeTakeFirst(),
    counts: [
      await add(db, 1),
      await db.updateTable("teams").set({ teamId: 1 }).execute(),
      await db.deleteFrom("things").execute()
    ],
    raw: await sql`select count(*), interval '1 mon 2 days' as span, point(1.5, 2), ${2n ** 62n}::int8 as big from teams`.execute(
      db
    ),
    nested: await db.selectNoFrom(jsonArrayFrom(db.selectFrom("teams").selectAll()).as("all")).execute(),
    duplicate: await add(db, 1).catch(({ code, message, constraint, table, detail }) => [
      code,
      message,
      constraint,
      table,
      detail
    ]),
    level: await db
      .transaction()
      .setIsolationLevel("serializable")
      .execute(async (tx) => (await sql`show transaction_isolation`.execute(tx)).rows),
    controlled: await controlled()
  }
}

const onOwnDriver = Effect.flatMap(throwawayUrl, (connectionString) => {
  const db = new Kysely({ dialect: new PostgresDialect({ pool: new pg.Pool({ connectionString }) }), plugins })
  return Effect.promise(() => tour(db).finally(() => db.destroy()))
})

const has = (teamId: number) =>
  Db.use(async (db) => (await db.selectFrom("teams").selectAll().where("teamId", "=", teamId).execute()).length === 1)

describe.each(databases)("on $name", (database) => {
  layer(database.layer, { excludeTestServices: true })((it) => {
    it.effect("gives the values and errors that Kysely's own driver gives", () =>
      Effect.gen(function* () {
        const ours = yield* Db.use(tour)
        expect([ours.inserted, ours.controlled]).toEqual([samples, [{ teamId: 1 }, { teamId: 2 }]])
        if (serverUrl) expect(ours).toEqual(yield* onOwnDriver)
      })
    )

    it.effect("a transaction that is left open, or that cannot begin, is rolled back and holds nothing up", () =>
      Effect.gen(function* () {
        yield* Db.use(async (db) => {
          await (await db.startTransaction().execute()).insertInto("teams").values({ teamId: 10 }).execute()
        })
        const serializable = Db.use(async (db) => {
          const begun = db
            .transaction()
            .setIsolationLevel("serializable")
            .execute(async () => {})
          await expect(begun).rejects.toMatchObject({ code: "25001" })
        })
        expect(yield* (yield* Transactor).transact(Effect.andThen(serializable, has(10)))).toBe(false)
      })
    )

    it.effect("db.connection is refused where its queries could go to different connections", () =>
      Effect.gen(function* () {
        const twice = (db) =>
          db.connection().execute(async (one) => [await sql`select`.execute(one), await sql`select`.execute(one)])
        yield* Db.use((db) => expect(twice(db)).rejects.toThrow("only a transaction keeps one connection"))
        expect(yield* (yield* Transactor).transact(Db.use(twice))).toHaveLength(2)
      })
    )

    it.effect("a db made from the run of Async.use is in the transaction too", () =>
      Effect.gen(function* () {
        const refused = Async.use({ sql: SqlClient }, async (_, { run }) => {
          await Db.on(run).insertInto("teams").values({ teamId: 20 }).execute()
          throw new Conflict({ message: `Saw ${await run(has(20))}.` })
        })
        expect([(yield* Effect.flip((yield* Transactor).transact(refused))).message, yield* has(20)]).toEqual([
          "Saw true.",
          false
        ])
      })
    )
  })
})
