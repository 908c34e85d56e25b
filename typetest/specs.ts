// Each `@ts-expect-error` is an assertion: the type checker fails if the line under it ever compiles.
import { Context, Effect, Layer, type Option, Schema } from "effect"
import {
  type CurrentPrincipal,
  dispatch,
  FieldMarking,
  type KernelError,
  type OutputPage,
  Paging,
  Permission,
  Presenter,
  Principal,
  SelectorSpec,
  ServiceSpec,
  SpecRegistry,
  Transactor,
  Unrestricted
} from "effect-spec-agents"
import { expectTypeOf } from "vitest"

interface Order {
  readonly id: string
  readonly ownerId: string
  readonly status: "open" | "shipped"
}

export class Orders extends Context.Service<
  Orders,
  { readonly find: (id: string) => Effect.Effect<Option.Option<Order>>; readonly all: ReadonlyArray<Order> }
>()("Orders") {}
export class Tenant extends Context.Service<Tenant, { readonly name: string }>()("Tenant") {}
class AlreadyShipped extends Schema.TaggedError<AlreadyShipped>()("AlreadyShipped", {}) {}
class Undeclared extends Schema.TaggedError<Undeclared>()("Undeclared", {}) {}

const OrderOut = Schema.Struct({ id: Schema.String.pipe(FieldMarking.handle), status: Schema.String })
const IsOwner = Permission.row<{ ownerId: string }>(({ principal, instance }) => instance.ownerId === principal.id)
const IsOpen = Permission.row<{ status: string }>(({ instance }) => instance.status === "open")
const InTenant = Permission.make(({ principal }) => Tenant.useSync(({ name }) => name === principal.tenantId))
const options = { description: "An order.", reads: { id: Schema.String }, presenter: OrderOut }
const find = ({ id }: { readonly id: string }) => Orders.use((orders) => orders.find(id))

export class CancelOrder extends ServiceSpec<CancelOrder>()("cancel_order", {
  ...options,
  errors: [AlreadyShipped],
  seeds: [Tenant]
})
  .instance(({ id }) => Orders.use((orders) => orders.find(id)))
  .permissions(Permission.allOf(IsOwner, IsOpen, InTenant))
  .service(
    Effect.fnUntraced(function* ({ instance }) {
      expectTypeOf(instance).toEqualTypeOf<Order>()
      if (instance.status === "shipped") return yield* new AlreadyShipped()
      return instance
    })
  ) {}

class ListOrders extends SelectorSpec<ListOrders>()("list_orders", {
  kind: "list",
  description: "Orders.",
  filters: { status: Schema.String },
  shapes: { loud: Schema.optionalKey(Schema.Boolean) },
  sorts: ["id"],
  presenter: Presenter.make(OrderOut, (order: Order, { shapes }: Presenter.PresenterInput<{ loud?: boolean }>) => ({
    id: order.id,
    status: shapes.loud ? order.status.toUpperCase() : order.status
  }))
})
  .selector((args) => {
    expectTypeOf(args).toEqualTypeOf<{ readonly status?: string }>()
    return Orders.useSync(({ all }) => Paging.fromArray(all))
  })
  .permissions(Permission.row(({ instance, principal }) => instance.ownerId === principal.id)) {}

class Ping extends ServiceSpec<Ping>()("ping", {
  description: "Ping.",
  reads: { from: Schema.String },
  serverArguments: { bound: { from: ({ call }) => call.transport } },
  atomic: false
})
  .permissions(Unrestricted)
  .service(() => Effect.void) {}

// Long-lived services are the Layer's; the principal and seeds are the call's.
expectTypeOf(CancelOrder.layer).toEqualTypeOf<Layer.Layer<CancelOrder, never, Orders | Transactor>>()
expectTypeOf(CancelOrder.dispatch({ id: "1" })).toEqualTypeOf<
  Effect.Effect<typeof OrderOut.Type, KernelError | AlreadyShipped, CancelOrder | CurrentPrincipal | Tenant>
>()
expectTypeOf(ListOrders.dispatch({ ordering: ["-id"] })).toEqualTypeOf<
  Effect.Effect<OutputPage<typeof OrderOut.Type>, KernelError, ListOrders | CurrentPrincipal>
>()
expectTypeOf(Ping.layer).toEqualTypeOf<Layer.Layer<Ping>>()
expectTypeOf(Ping.dispatch()).toEqualTypeOf<Effect.Effect<{}, KernelError, Ping>>()
expectTypeOf(SpecRegistry.make(CancelOrder, Ping).subset("ping").layer).toEqualTypeOf<Layer.Layer<Ping>>()

// No permissions.
// @ts-expect-error
ServiceSpec<unknown>()("a", options).instance(find).service(Effect.die)
// @ts-expect-error
SpecRegistry.make(SelectorSpec<unknown>()("a", { ...options, kind: "one" }).selector(find))
// @ts-expect-error
export class Unguarded extends SelectorSpec<Unguarded>()("a", { ...options, kind: "one" }).selector(find) {}
// @ts-expect-error
Permission.anyOf()

// A missing seed, principal or Layer.
export const OrdersLive = Layer.succeed(Orders, { find: () => Effect.succeedNone, all: [] })
export const TenantLive = Layer.succeed(Tenant, { name: "t" })
export const SpecLive = CancelOrder.layer.pipe(Layer.provide([OrdersLive, Transactor.layerNone]))
const Me = Principal.layer({ id: "me" })
const cancel = CancelOrder.dispatch({ id: "1" })
void Effect.runPromise(Effect.provide(cancel, [SpecLive, Me, TenantLive]))
// @ts-expect-error
void Effect.runPromise(Effect.provide(cancel, [SpecLive, Me]))
// @ts-expect-error
void Effect.runPromise(Effect.provide(cancel, [SpecLive, TenantLive]))
// @ts-expect-error
void Effect.runPromise(Effect.provide(cancel, [Me, TenantLive]))
// @ts-expect-error
void Effect.runPromise(Effect.provide(cancel, [Layer.provide(CancelOrder.layer, OrdersLive), Me, TenantLive]))
// @ts-expect-error
void Effect.runPromise(Effect.provide(dispatch(CancelOrder, "{}"), [SpecLive, Me]))
const registry = SpecRegistry.make(CancelOrder, Ping)
void Effect.runPromise(Layer.launch(Layer.provide(registry.layer, [OrdersLive, Transactor.layerNone])))
// @ts-expect-error
void Effect.runPromise(Layer.launch(Layer.provide(registry.layer, Transactor.layerNone)))

// A service that only a field's check uses is needed all the same.
class Audited extends SelectorSpec<Audited>()("audited", {
  ...options,
  kind: "one",
  presenter: Schema.Struct({ ownerId: Schema.String.pipe(FieldMarking.visibleTo(InTenant)) })
})
  .selector(find)
  .permissions(Unrestricted) {}
expectTypeOf(Audited.layer).toEqualTypeOf<Layer.Layer<Audited, never, Orders | Tenant>>()

// An undeclared error, in any stage.
const fail = () => Effect.fail(new Undeclared())
const start = ServiceSpec<unknown>()("a", { ...options, seeds: [Tenant] })
const allowed = start.instance(find).permissions(IsOwner)
allowed.service(({ instance }) => Effect.succeed(instance))
// @ts-expect-error
allowed.service(fail)
// @ts-expect-error
allowed.validate(fail)
// @ts-expect-error
allowed.precondition({ code: "c", reason: "r", holds: fail })
// @ts-expect-error
allowed.approval({ by: Permission.SignedIn, when: fail })
// @ts-expect-error
allowed.service(() => Effect.void, fail)
// @ts-expect-error
Presenter.make(OrderOut, fail)
// @ts-expect-error
start.permissions(Permission.anyOf(Permission.SignedIn, Permission.make(fail)))
// @ts-expect-error
start.instance(fail)
// @ts-expect-error
start.permissions(Permission.make(fail))
// @ts-expect-error
SelectorSpec<unknown>()("a", { ...options, kind: "one" }).selector(fail)

// Parts that do not fit.
// @ts-expect-error A row check with no row.
start.permissions(IsOwner)
// @ts-expect-error A result that the presenter cannot take.
allowed.service(() => Effect.succeed({ id: 1 }))
// @ts-expect-error An approver is asked without a row.
allowed.approval({ by: IsOwner })
// @ts-expect-error An approver is asked without seeds.
allowed.approval({ by: InTenant })
// @ts-expect-error An argument that is not declared.
void CancelOrder.dispatch({ id: "1", from: "me" })
// @ts-expect-error A server argument that is not declared.
ServiceSpec<unknown>()("a", { ...options, serverArguments: { withheld: ["nope"] } })
// @ts-expect-error A sort name that is not declared.
void ListOrders.dispatch({ ordering: ["total"] })

// An app types its own attributes of the principal.
declare module "effect-spec-agents" {
  interface Principal {
    readonly badge?: number
  }
}
Permission.make(({ principal }) => expectTypeOf(principal.badge).toEqualTypeOf<number | undefined>())
