import { integer, pgTable, text } from "drizzle-orm/pg-core"
import { Schema } from "effect"
import { Drizzle } from "effect-spec-agents/drizzle"

// `tenant_id` is left out of these three. The database fills it in and filters on it, so no query can forget it.

export const customers = pgTable("customers", {
  id: integer().primaryKey(),
  name: text().notNull(),
  email: text().notNull(),
  phone: text()
})

export const statuses = ["open", "paid", "void"] as const

export const invoices = pgTable("invoices", {
  id: integer().primaryKey(),
  customerId: integer().notNull(),
  status: text({ enum: statuses }).notNull(),
  cents: integer().notNull(),
  refundedCents: integer().notNull()
})

export const refunds = pgTable("refunds", {
  key: text().primaryKey(),
  invoiceId: integer().notNull(),
  cents: integer().notNull(),
  state: text({ enum: ["pending", "settled", "refused"] }).notNull(),
  receipt: text()
})

/** Read before any tenant is known, so it has no policy, and the tenants' role has no rights on it. */
export const members = pgTable("members", {
  tenantId: text().notNull(),
  id: text().notNull(),
  role: text({ enum: ["clerk", "manager"] }).notNull()
})

export const Db = Drizzle.make({ schema: { customers, invoices, refunds, members }, casing: "snake_case" })

/** An id as an argument. A number past the column's range would be the database's error, and not the caller's. */
export const Id = Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: 2 ** 31 - 1 }))
