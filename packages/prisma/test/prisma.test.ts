import { describe, expect, layer } from "@effect/vitest"
import { PrismaPg } from "@prisma/adapter-pg"
import { Effect } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { PrismaDb } from "effect-spec-agents/prisma"
import { databases, serverUrl, throwawayUrl } from "../../store/test/databases.ts"
import { generated } from "./generated.ts"

const { Prisma, PrismaClient } = generated ?? {}

const tables = [
  "create type mood as enum ('calm', 'so so')",
  "create table teams (id integer primary key, name text)",
  `create table things (id integer primary key, team integer references teams, small smallint, huge bigint,
    money numeric(30, 2), single real, double float8, flag boolean, words text, uuid uuid, json json, jsonb jsonb, day date,
    clock time(3), wall timestamp(3), zoned timestamptz(3), address inet, mood mood, bytes bytea, tags text[], counts integer[],
    flags boolean[], moods mood[], prices numeric[], instants timestamptz(3)[], documents jsonb[], blobs bytea[])`
]

const instant = new Date("2024-02-29T23:59:58.123Z")
const sample = () => ({
  small: -3,
  huge: 2n ** 62n + 1n,
  money: new Prisma.Decimal("12345678901234567890.10"),
  single: 0.1,
  double: 1e-300,
  flag: false,
  words: 'it\'s "é" \\ $1',
  uuid: "7d444840-9dc0-11d1-b245-5ffdce74fad2",
  json: [1, { a: null }],
  jsonb: "plain",
  day: new Date("2024-02-29"),
  clock: new Date("1970-01-01T12:34:56.789Z"),
  wall: instant,
  zoned: instant,
  address: "192.0.2.1",
  mood: "soSo",
  bytes: Uint8Array.of(0, 255),
  tags: ["a,b", 'c"\\', "", "NULL"],
  counts: [],
  flags: [true, false],
  moods: ["calm", "soSo"],
  prices: [new Prisma.Decimal("1.1")],
  instants: [instant],
  documents: [{ a: 'b"' }, [1]],
  blobs: [Uint8Array.of(1, 92)]
})

const tour = async (db) => {
  for (const table of tables) await db.$executeRawUnsafe(table)
  const failure = (write) =>
    db.$transaction(write).catch((error) => [error.constructor.name, error.code, error.meta.driverAdapterError?.cause])
  return {
    created: await db.team.create({
      data: { id: 1, things: { create: [{ id: 7, ...sample() }, { id: 8 }] } },
      include: { things: { orderBy: { id: "asc" } } }
    }),
    filtered: await db.thing.findMany({ where: { id: { in: [7, 9] }, tags: { has: "a,b" }, zoned: { gte: instant } } }),
    fluent: await db.thing.findUnique({ where: { id: 7 } }).owner(),
    totals: await db.thing.aggregate({ _count: true, _sum: { huge: true, money: true }, _max: { wall: true } }),
    changed: await db.thing.updateMany({ data: { jsonb: Prisma.JsonNull } }),
    raw: await db.$queryRaw`select *, count(*) over (), ${instant}::timestamp as at from things where id = ${7}`,
    batch: await db.$transaction([db.team.create({ data: { id: 2 } }), db.team.count()]),
    undone: await failure([db.team.create({ data: { id: 3 } }), db.team.create({ data: { id: 1 } })]),
    orphan: await failure((tx) => tx.thing.create({ data: { id: 9, team: 99 } })),
    missing: await failure((tx) => tx.team.delete({ where: { id: 99 } })),
    invalid: await failure((tx) => tx.$queryRaw`select nothing`),
    teams: await db.team.count()
  }
}

const onOwnDriver = Effect.flatMap(throwawayUrl, (url) => {
  const client = new PrismaClient({ adapter: new PrismaPg(url) })
  return Effect.promise(() => tour(client).finally(() => client.$disconnect()))
})

describe.runIf(generated).each(databases)("on $name", (database) => {
  let client
  const Db = generated && PrismaDb.make((adapter) => (client = new PrismaClient({ adapter })))

  layer(database.client, { excludeTestServices: true })((it) => {
    it.effect("gives the values and errors that Prisma's own driver gives", () =>
      Effect.gen(function* () {
        const ours = yield* Db.use(tour)
        expect(ours.created.things[0]).toEqual({ id: 7, team: 1, ...sample() })
        expect([ours.undone[1], ours.orphan[1], ours.missing[1], ours.teams]).toEqual(["P2002", "P2003", "P2025", 2])
        if (serverUrl) expect(ours).toStrictEqual(yield* onOwnDriver)
      })
    )

    it.effect("outside a call, a write of several statements is still all or nothing", () =>
      Effect.gen(function* () {
        yield* Effect.exit(Db.use((db) => db.team.create({ data: { id: 10, things: { create: { id: 7 } } } })))
        expect(yield* Db.use((db) => db.team.count({ where: { id: 10 } }))).toBe(0)
      })
    )

    it.effect("a query of the bare client, or a lazy one of an earlier use, runs in no call's transaction", () =>
      Effect.gen(function* () {
        const { lazy } = yield* Db.use(async (db) => ({ lazy: db.team.create({ data: { id: 20 } }) }))
        yield* Db.use(async (db) => {
          await expect(lazy.then()).rejects.toMatchObject({ code: "P2028" })
          const write = () => client.team.create({ data: { id: 21 } })
          for (const stray of [write(), client.team.findUnique({ where: { id: 1 } }), client.$transaction([write()])]) {
            await expect(stray.then()).rejects.toThrow("in no call's transaction")
          }
          expect(await db.team.count({ where: { id: { gte: 20 } } })).toBe(0)
        })
      })
    )

    it.effect("pages follow the ordering, and the key breaks its ties", () =>
      Db.use(async (db) => {
        await db.team.createMany({ data: [-1, -4, -2, -3].map((id) => ({ id, name: id === -2 ? "b" : "a" })) })
        const idsAt = async (offset, name) => {
          const page = PrismaDb.page({ offset, limit: 2, ordering: [{ name, descending: true }] }, { key: "id" })
          return (await db.team.findMany({ where: { id: { lt: 0 } }, ...page })).map(({ id }) => id)
        }
        expect([await idsAt(0, "name"), await idsAt(2, "name"), await idsAt(0, "id")]).toEqual([
          [-2, -4],
          [-3, -1],
          [-1, -2]
        ])
      })
    )

    it.effect("an isolation level is refused, not ignored", () =>
      Db.use((db) => expect(db.$transaction([], { isolationLevel: "Serializable" })).rejects.toThrow("savepoint"))
    )

    it.effect("extensions and a schema hold, inside a savepoint too", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        yield* Effect.all([sql`create schema shop`, sql`create table shop.teams as select 5 as id, 'five' as name`])
        const shout = {
          result: { team: { loud: { needs: { name: true }, compute: ({ name }) => name.toUpperCase() } } }
        }
        const Shop = PrismaDb.make((adapter) => new PrismaClient({ adapter }).$extends(shout), { schema: "shop" })
        expect((yield* Shop.use((db) => db.$transaction((tx) => tx.team.findFirst()))).loud).toBe("FIVE")
      })
    )
  })
})
