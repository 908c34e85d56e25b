// What the peers share: the schemas of oursApp.mjs in zod, and the checks that a spec makes by itself.
import { z } from "zod"
import { folders, orders } from "../work/orders.mjs"

/** zod's own advice for hot paths. `strict` makes it throw where it would fall back to the slow parser. */
export const compiled = (schema) => z.compile(schema, { strict: true })

export const makeInput = () =>
  z.strictObject({
    id: z.int(),
    note: z.string().max(200),
    priority: z.enum(["low", "normal", "high"]),
    notify: z.boolean(),
    address: z.strictObject({ street: z.string(), city: z.string(), postcode: z.string() }),
    tags: z.array(z.string())
  })

export const Order = z.object({
  id: z.int(),
  title: z.string(),
  status: z.enum(["open", "shipped", "cancelled"]),
  cents: z.int(),
  currency: z.string(),
  quantity: z.int(),
  gift: z.boolean()
})

export const PageInput = z.strictObject({ folder: z.string(), page: z.int().min(1), limit: z.int().min(1).max(200) })
export const Page = z.object({ items: z.array(Order), page: z.int(), totalPages: z.int(), hasNext: z.boolean() })

/** A procedure's handler. `refuse` makes the router's own error from a code. */
export const getOrder = (user, { id }, refuse) => {
  const order = orders.get(id)
  if (!order) throw refuse("NOT_FOUND")
  if (order.ownerId !== user.id) throw refuse("FORBIDDEN")
  return order
}

export const listOrders = (user, { folder, page, limit }, refuse) => {
  const rows = folders.get(folder)
  const items = rows.slice((page - 1) * limit, page * limit)
  if (items.some(({ ownerId }) => ownerId !== user.id)) throw refuse("INTERNAL_SERVER_ERROR")
  const totalPages = Math.ceil(rows.length / limit)
  return { items, page, totalPages, hasNext: page < totalPages }
}

export const CompiledOrder = compiled(Order)

/** What a tool tells the model in place of the row, if a guard refuses. */
export const refusalOf = (user, order) => {
  if (!user) return { error: "unauthenticated" }
  if (!order) return { error: "not_found" }
  if (order.ownerId !== user.id) return { error: "not_permitted" }
}

/** A tool's handler. */
export const readOrder = (user, { id }) => {
  const order = orders.get(id)
  return refusalOf(user, order) ?? CompiledOrder.parse(order)
}
