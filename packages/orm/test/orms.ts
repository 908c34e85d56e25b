import { eq } from "drizzle-orm"
import { integer, pgTable, text } from "drizzle-orm/pg-core"
import { Drizzle } from "effect-spec-agents/drizzle"
import { KyselyDb } from "effect-spec-agents/kysely"
import { PrismaDb } from "effect-spec-agents/prisma"
import { sql } from "kysely"
import { generated } from "../../prisma/test/generated.ts"

export const tables = [
  "create table entries (id integer primary key, tenant text)",
  "create table accounts (id text primary key, credit integer not null)"
]

const entries = pgTable("entries", { id: integer().primaryKey(), tenant: text() })
const accounts = pgTable("accounts", { id: text().primaryKey(), credit: integer().notNull() })

// The same few operations, each as its ORM's users write it.

const drizzle = () => ({
  name: "Drizzle",
  use: Drizzle.make().use,
  add: (db, id: number, tenant?: string) => db.insert(entries).values({ id, tenant }),
  find: async (db, id: number) => (await db.select().from(entries).where(eq(entries.id, id)))[0],
  account: async (db, id: string) => (await db.select().from(accounts).where(eq(accounts.id, id)))[0],
  setCredit: (db, id: string, credit: number) => db.update(accounts).set({ credit }).where(eq(accounts.id, id)),
  transaction: (db, body) => db.transaction(body),
  raw: (db, text: string) => db.execute(text)
})

const kysely = () => ({
  name: "Kysely",
  use: KyselyDb.make().use,
  add: (db, id: number, tenant?: string) => db.insertInto("entries").values({ id, tenant }).execute(),
  find: (db, id: number) => db.selectFrom("entries").selectAll().where("id", "=", id).executeTakeFirst(),
  account: (db, id: string) => db.selectFrom("accounts").selectAll().where("id", "=", id).executeTakeFirst(),
  setCredit: (db, id: string, credit: number) =>
    db.updateTable("accounts").set({ credit }).where("id", "=", id).execute(),
  transaction: (db, body) => db.transaction().execute(body),
  raw: (db, text: string) => sql.raw(text).execute(db)
})

const prisma = () => ({
  name: "Prisma",
  use: PrismaDb.make((adapter) => new generated.PrismaClient({ adapter })).use,
  add: (db, id: number, tenant?: string) => db.entry.create({ data: { id, tenant } }),
  find: (db, id: number) => db.entry.findUnique({ where: { id } }),
  account: (db, id: string) => db.account.findUnique({ where: { id } }),
  setCredit: (db, id: string, credit: number) => db.account.update({ where: { id }, data: { credit } }),
  transaction: (db, body) => db.$transaction(body),
  raw: (db, text: string) => db.$executeRawUnsafe(text)
})

export const orms = [drizzle(), kysely(), ...(generated ? [prisma()] : [])]
