// A small shop, which the tests of both libraries call.
import { Context, Effect, Layer, Schema } from "effect"
import {
  FieldMarking,
  Paging,
  Permission,
  type Principal,
  SelectorSpec,
  ServiceSpec,
  SpecRegistry,
  Transactor
} from "effect-spec-agents"

export const ada: Principal = { id: "ada" }
export const bob: Principal = { id: "bob" }

interface Order {
  readonly id: number
  readonly ownerId: string
  readonly margin: number
  status: string
}

export class Shop extends Context.Service<Shop, { readonly orders: Array<Order>; readonly log: Array<string> }>()(
  "Shop"
) {}

class AlreadyShipped extends Schema.TaggedError<AlreadyShipped>()("AlreadyShipped", { secret: Schema.String }) {}

const OrderOut = Schema.Struct({ id: Schema.Int, status: Schema.String, margin: Schema.Int.pipe(FieldMarking.hidden) })
const IsOwner = Permission.row<Order>(({ principal, instance }) => instance.ownerId === principal.id)
const one = { reads: { id: Schema.Int }, presenter: OrderOut }
const find = ({ id }: { readonly id: number }) => Shop.useSync(({ orders }) => orders.find((order) => order.id === id))
const mark = (order: Order, status: string) =>
  Shop.useSync(({ log }) => {
    log.push(`${status} ${order.id}`)
    return Object.assign(order, { status })
  })

class ListOrders extends SelectorSpec<ListOrders>()("list_orders", {
  kind: "list",
  description: "The caller's orders.",
  presenter: OrderOut
})
  .selector((_, { principal }) =>
    Shop.useSync(({ orders }) => Paging.fromArray(orders.filter((order) => order.ownerId === principal.id)))
  )
  .permissions(IsOwner) {}

class CancelOrder extends ServiceSpec<CancelOrder>()("cancel_order", {
  ...one,
  description: "Cancel an order.",
  summary: "Cancel",
  errors: [AlreadyShipped]
})
  .instance((args) => Effect.tap(find(args), (order) => (order ? Effect.void : arrive(args.id))))
  .permissions(IsOwner)
  .service(({ instance }) =>
    instance.status === "shipped" ? Effect.fail(new AlreadyShipped({ secret: "depot 9" })) : mark(instance, "cancelled")
  ) {}

/** Order 7 arrives just after it has been looked for in vain. */
const arrive = (id: number) =>
  Shop.useSync(({ orders }) => id === 7 && orders.push({ id, ownerId: "ada", status: "open", margin: 1 }))

class RefundOrder extends ServiceSpec<RefundOrder>()("refund_order", { ...one, description: "Refund an order." })
  .instance(find)
  .permissions(IsOwner)
  .approval({ by: Permission.make(({ principal }) => principal.staff === true) })
  .service(({ instance }) => mark(instance, "refunded")) {}

class WhoAmI extends ServiceSpec<WhoAmI>()("who_am_i", {
  description: "Echo the caller.",
  destructive: false,
  presenter: Schema.Struct({ id: Schema.String, transport: Schema.String, ip: Schema.optional(Schema.String) })
})
  .permissions(Permission.SignedIn)
  .service(({ principal, call }) =>
    Effect.succeed({ id: principal.id, transport: call.transport, ip: call.ipAddress })
  ) {}

class Crash extends ServiceSpec<Crash>()("crash", { description: "Break while looking up." })
  .instance(() => Effect.die(new Error("password=hunter2")))
  .permissions(Permission.SignedIn)
  .service(() => Effect.void) {}

class Wait extends ServiceSpec<Wait>()("wait", { description: "Never end.", destructive: false })
  .permissions(Permission.SignedIn)
  .service(() =>
    Shop.use(({ log }) =>
      Effect.sync(() => log.push("waiting")).pipe(
        Effect.andThen(Effect.never),
        Effect.onInterrupt(() => Effect.sync(() => log.push("interrupted")))
      )
    )
  ) {}

export const registry = SpecRegistry.make(ListOrders, CancelOrder, RefundOrder, WhoAmI, Crash, Wait)

/** A fresh shop. `log` lists its writes. */
export const openShop = () => {
  const log: Array<string> = []
  const orders = [
    { id: 1, ownerId: "ada", status: "open", margin: 5 },
    { id: 2, ownerId: "bob", status: "open", margin: 6 },
    { id: 3, ownerId: "ada", status: "shipped", margin: 7 }
  ]
  return { log, layer: Layer.provide(registry.layer, [Layer.succeed(Shop, { orders, log }), Transactor.layerNone]) }
}

const nested = (depth: number) => `{"id":${"[".repeat(depth)}${"]".repeat(depth)}}`

/** Arguments as JSON text, and the code of the issue that each must get. */
export const badArguments = [
  ["a wrong type", '{"id":"one"}', "invalid_type"],
  ["an unknown key", '{"id":1,"force":true}', "unknown_key"],
  ["an array", "[1]", "invalid_type"],
  ["two megabytes", JSON.stringify({ id: "9".repeat(2 ** 21) }), "too_large"],
  ["a hundred levels", nested(100), "too_deep"],
  ["a hundred thousand levels", nested(100_000), "too_deep"]
] as const
