import { Effect, Layer, Schema } from "effect"
import {
  FieldMarking,
  Paging,
  Permission,
  SelectorSpec,
  ServiceSpec,
  SpecRegistry,
  Transactor,
  Unrestricted
} from "effect-spec-agents"
import { SpecsApi } from "effect-spec-agents/http"
import { bearer, serve } from "./app.ts"

export class SoldOut extends Schema.TaggedError<SoldOut>()("SoldOut", { supplier: Schema.String }) {}
export class OverQuota extends Schema.TaggedError<OverQuota>()(
  "OverQuota",
  { message: Schema.String },
  { code: "quota", httpApiStatus: 429 }
) {}

const placedAt = new Date("2030-01-31T09:30:00Z")
export const orders = [
  { id: 1, ownerId: "ann", total: 30n, placedAt, shipped: false, cost: 7 },
  { id: 2, ownerId: "ann", total: 2n ** 60n, placedAt, shipped: true, cost: 7 },
  { id: 3, ownerId: "bob", total: 10n, placedAt, shipped: false, cost: 7 }
]
const presenter = Schema.Struct({
  id: Schema.Int,
  total: Schema.BigInt,
  placedAt: Schema.Date.pipe(FieldMarking.hidden)
})
const IsOwner = Permission.row(({ principal, instance }) => instance.ownerId === principal.id)
const find = ({ id }) => orders.find((order) => order.id === id)

export const ListOrders = SelectorSpec()("list_orders", {
  kind: "list",
  description: "The caller's orders.",
  sorts: ["id", "total"],
  presenter,
  route: { method: "GET", path: "/orders" }
})
  .selector((_, { principal }) => Paging.fromArray(orders.filter((order) => order.ownerId === principal.id)))
  .permissions(IsOwner)

export const GetOrder = SelectorSpec()("get_order", {
  kind: "one",
  description: "One order.",
  reads: { id: Schema.Int },
  presenter,
  route: { method: "GET", path: "/orders/:id" }
})
  .selector(find)
  .permissions(IsOwner)

const failures = {
  sold_out: new SoldOut({ supplier: "a secret" }),
  quota: new OverQuota({ message: "Try tomorrow." }),
  bug: new Error("a secret")
}

export const ChangeOrder = ServiceSpec()("change_order", {
  description: "Changes an order.",
  reads: { id: Schema.Int, total: Schema.BigInt, fail: Schema.optionalKey(Schema.Literals(Object.keys(failures))) },
  presenter,
  errors: [SoldOut, OverQuota],
  route: { method: "PATCH", path: "/orders/:id" }
})
  .instance(find)
  .permissions(IsOwner)
  .precondition({ code: "shipped", reason: "It has shipped.", status: 410, holds: ({ instance }) => !instance.shipped })
  .service(({ args, instance }) =>
    args.fail ? Effect.fail(failures[args.fail]) : Effect.succeed({ ...instance, ...args })
  )

export const DeleteOrder = ServiceSpec()("delete_order", {
  description: "Deletes an order.",
  reads: { id: Schema.Int },
  route: { method: "DELETE", path: "/orders/:id" }
})
  .instance(find)
  .permissions(IsOwner)
  .approval({ by: Permission.make(({ principal }) => principal.role === "staff") })
  .service(() => Effect.void)

const Tree = Schema.Struct({
  name: Schema.String,
  children: Schema.optionalKey(Schema.Array(Schema.suspend(() => Tree)))
})
const anything = Object.fromEntries(
  Object.entries({
    text: Schema.String,
    count: Schema.NullOr(Schema.Int),
    note: Schema.NullOr(Schema.String),
    flag: Schema.Boolean,
    since: Schema.Date,
    maybe: Schema.Option(Schema.Int),
    tags: Schema.Array(Schema.String),
    ids: Schema.Array(Schema.Int),
    sizes: Schema.Array(Schema.Literals(["s", "m"])),
    range: Schema.Struct({ from: Schema.Int, to: Schema.optionalKey(Schema.Int) }),
    lines: Schema.Array(Schema.Struct({ sku: Schema.String, ids: Schema.optionalKey(Schema.Array(Schema.Int)) })),
    labels: Schema.Record(Schema.String, Schema.String),
    tree: Tree,
    "a.b": Schema.Int
  }).map(([name, schema]) => [name, Schema.optionalKey(schema)])
)

export const Echo = SelectorSpec()("echo", {
  kind: "one",
  description: 'Gives its arguments back. <script>alert("x")</script>',
  reads: anything,
  presenter: Schema.Struct(anything),
  route: { method: "GET", path: "/echo/:text" }
})
  .selector((args) => args)
  .permissions(Unrestricted)

export const specs = SpecRegistry.make(ListOrders, GetOrder, ChangeOrder, DeleteOrder, Echo)
export const services = Layer.merge(bearer, Layer.provide(specs.layer, Transactor.layerNone))
export const shop = (options?) => serve(Layer.provide(SpecsApi.layer(specs, options), services))
