import { Conflict, Permission, type Principal, SelectorSpec, ServiceSpec, SpecRegistry } from "effect-spec-agents"
import { PrismaDb } from "effect-spec-agents/prisma"
import { z } from "zod"
import { type Article, type Order, Prisma, PrismaClient } from "./generated/client"

export const Db = PrismaDb.make((adapter) => new PrismaClient({ adapter }))

const isStaff = (principal: Principal) => principal.role === "staff"
const IsStaff = Permission.make(({ principal }) => isStaff(principal), "is staff")
const OwnsOrder = Permission.row<Order>(({ principal, instance }) => instance.userId === principal.id, "owns the order")

const orderId = z.int32().describe("The order's number")
const OrderOut = z.object({ id: z.int(), item: z.string(), status: z.string(), cents: z.int(), refundedCents: z.int() })

// The lock keeps the order as it was checked until the write commits.
const lockOrder = ({ id }: { id: number }) =>
  Db.use(async (db) => {
    await db.$executeRaw`select from "Order" where id = ${id} for update`
    return db.order.findUnique({ where: { id } })
  })

export class ListOrders extends SelectorSpec<ListOrders>()("list_orders", {
  kind: "list",
  description: "The customer's orders.",
  presenter: OrderOut
})
  .selector((_, { principal }) => {
    const where = { userId: principal.id }
    return {
      count: Db.use((db) => db.order.count({ where })),
      slice: (slice) => Db.use((db) => db.order.findMany({ where, ...PrismaDb.page(slice, { key: "id" }) }))
    }
  })
  .permissions(OwnsOrder) {}

export class CancelOrder extends ServiceSpec<CancelOrder>()("cancel_order", {
  description: "Cancel an order that has not shipped, and give its money back.",
  confirm: "Cancel this order?",
  reads: z.object({ id: orderId }),
  presenter: OrderOut
})
  .instance(lockOrder)
  .permissions(OwnsOrder)
  .preview()
  .service(({ instance: { id, status, cents } }) =>
    Db.use(async (db) => {
      if (status !== "placed") throw new Conflict({ message: `The order is already ${status}.` })
      return db.order.update({ where: { id }, data: { status: "cancelled", refundedCents: cents } })
    })
  ) {}

export class RefundOrder extends ServiceSpec<RefundOrder>()("refund_order", {
  description: "Refund part or all of a delivered order. A member of staff decides.",
  confirm: "Grant this refund?",
  reads: z.object({ id: orderId, cents: z.int32().positive(), reason: z.string().max(200) }),
  presenter: OrderOut
})
  .instance(lockOrder)
  .permissions(OwnsOrder)
  .approval({ by: IsStaff, distinct: true })
  .preview()
  .service(({ args, instance: { id, status, cents, refundedCents } }) =>
    Db.use(async (db) => {
      if (status !== "delivered") throw new Conflict({ message: "Only a delivered order can be refunded." })
      if (args.cents > cents - refundedCents) throw new Conflict({ message: "That is more than is left to refund." })
      return db.order.update({ where: { id }, data: { refundedCents: { increment: args.cents } } })
    })
  ) {}

export class SearchHelp extends SelectorSpec<SearchHelp>()("search_help", {
  kind: "list",
  description: "Find the help centre's articles that have all of these words.",
  reads: z.object({ query: z.string().max(100) }),
  presenter: z.object({ title: z.string(), body: z.string() })
})
  .selector(({ query }, { principal }) => {
    const AND = (query.match(/[\p{L}\p{N}]+/gu) ?? []).map((word) => {
      const has = { contains: word, mode: Prisma.QueryMode.insensitive }
      return { OR: [{ title: has }, { body: has }] }
    })
    const where = isStaff(principal) ? { AND } : { AND, staffOnly: false }
    return {
      count: Db.use((db) => db.article.count({ where })),
      slice: (slice) => Db.use((db) => db.article.findMany({ where, ...PrismaDb.page(slice, { key: "id" }) }))
    }
  })
  // Each row is checked again, so a mistake in the query above fails the call and leaks nothing.
  .permissions(Permission.row<Article>(({ principal, instance }) => !instance.staffOnly || isStaff(principal))) {}

export const specs = SpecRegistry.make(ListOrders, CancelOrder, RefundOrder, SearchHelp)
