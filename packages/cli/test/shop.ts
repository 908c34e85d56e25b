import { Effect, Layer, Schema } from "effect"
import {
  Conflict,
  FieldMarking,
  Paging,
  Permission,
  SelectorSpec,
  ServiceSpec,
  SpecRegistry,
  Transactor,
  Unrestricted
} from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { Authentication } from "effect-spec-agents/http"

export const principals = { ada: { id: "ada" }, bo: { id: "bo" }, staff: { id: "sam", role: "staff" } }

const orders = ["open", "shipped", "locked", "open", "held", "broken"].map((status, at) => ({
  id: at + 1,
  ownerId: at === 3 ? "bo" : "ada",
  status,
  email: `buyer${at}@example.com`,
  margin: at * 7,
  lines: [{ sku: `sku-${at}`, shelf: "B2", supplier: "never presented" }]
}))

const IsStaff = Permission.make(({ principal }) => principal.role === "staff", "is staff")
const MayTouch = Permission.anyOf(
  IsStaff,
  Permission.row(({ instance, principal }) => instance.ownerId === principal.id, "owns the order")
)
const Order = Schema.Struct({
  id: Schema.Int,
  status: Schema.String,
  email: FieldMarking.hidden(Schema.String),
  margin: Schema.Int.pipe(FieldMarking.visibleTo(IsStaff)),
  lines: Schema.Array(Schema.Struct({ sku: Schema.String, shelf: FieldMarking.hidden(Schema.String) }))
})
const byId = { reads: { id: Schema.Int }, presenter: Order }
const find = ({ id }) => orders.find((order) => order.id === id)
const optional = Schema.optionalKey

class AlreadyShipped extends Schema.TaggedError<AlreadyShipped>()("AlreadyShipped", {}) {}

/** What the services were asked to do. They change no row, so a call has one answer however often it is made. */
export const writes = []
const write = ({ args, principal, call, instance }) =>
  Effect.sync(() => (writes.push({ action: call.action, by: principal.id, args }), instance ?? args))

const quote = {
  full_name: optional(Schema.String.annotate({ description: "Whom it is for." })),
  count: optional(Schema.Int.check(Schema.isBetween({ minimum: -5, maximum: 99 }))),
  gift: optional(Schema.Boolean),
  speed: optional(Schema.Literals(["slow", "fast"])),
  by: optional(Schema.Date),
  note: optional(Schema.NullOr(Schema.String)),
  token: optional(Schema.String),
  tags: optional(Schema.Array(Schema.String)),
  lines: optional(Schema.Array(Schema.Struct({ sku: Schema.String, quantity: Schema.Int })))
}

export const specs = SpecRegistry.make(
  SelectorSpec()("get_order", { ...byId, kind: "one", description: "One order." })
    .selector(find)
    .permissions(MayTouch),
  SelectorSpec()("list_orders", {
    kind: "list",
    description: "Your orders.",
    filters: { status: Schema.Literals(["open", "shipped"]) },
    sorts: ["id", "status"],
    presenter: Order
  })
    .selector(({ status }, { principal }) =>
      Paging.fromArray(orders.filter((row) => row.ownerId === principal.id && (!status || row.status === status)))
    )
    .permissions(MayTouch),
  ServiceSpec()("cancel_order", { ...byId, description: "Cancel an order.", errors: [AlreadyShipped] })
    .instance(find)
    .permissions(MayTouch)
    .precondition({ code: "on_hold", reason: "It is on hold.", holds: ({ instance }) => instance.status !== "held" })
    .service((input) => {
      const { status } = input.instance
      if (status === "broken") return Effect.die(new Error("the password is hunter2"))
      if (status === "open") return write(input)
      return Effect.fail(status === "shipped" ? new AlreadyShipped() : new Conflict())
    }),
  ServiceSpec()("refund_order", { ...byId, description: "Refund an order." })
    .instance(find)
    .permissions(MayTouch)
    .approval({ by: IsStaff })
    .service(write),
  ServiceSpec()("quote", {
    description: "Repeats what it is given.",
    reads: quote,
    presenter: Schema.Struct(quote),
    destructive: false
  })
    .permissions(Unrestricted)
    .service(write)
)

/** A bearer token is a key of `principals`, after `mcp-` for MCP. */
export const shop = (options = {}) =>
  App.make({
    specs,
    layer: Layer.merge(Layer.provide(specs.layer, Transactor.layerNone), AgentStore.layerMemory),
    authentication: Authentication.layer(
      ({ headers }, surface) =>
        principals[headers.authorization?.replace(surface === "mcp" ? "Bearer mcp-" : "Bearer ", "")]
    ),
    ...options
  })
