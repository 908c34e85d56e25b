import { Context, Effect, Layer } from "effect"
import { type Mount, PromiseMount, ServiceSpec, SpecRegistry, Transactor, Unrestricted } from "effect-spec-agents"
import { expectTypeOf } from "vitest"

class Orders extends Context.Service<Orders, { readonly count: number }>()("Orders") {}

class Ship extends ServiceSpec<Ship>()("ship", { description: "Ship." })
  .permissions(Unrestricted)
  .service(() => Effect.asVoid(Orders)) {}

const specs = SpecRegistry.make(Ship)
const services = Layer.merge(Layer.succeed(Orders, { count: 1 }), Transactor.layerNone)

PromiseMount.make(specs, services)
// @ts-expect-error Orders is missing.
PromiseMount.make(specs, Transactor.layerNone)
// @ts-expect-error The Layer has a need of its own.
PromiseMount.make(specs, Layer.merge(services, Layer.effectDiscard(Orders)))

// The error names the cure, and only the services that are lacking.
expectTypeOf<Mount.Providing<Orders | Transactor, Transactor, never>>().toEqualTypeOf<{
  readonly "merge in a Layer that provides": Orders
}>()
expectTypeOf<Mount.Providing<Ship, Ship, Orders>>().toEqualTypeOf<{
  readonly "use Layer.provideMerge to give this Layer": Orders
}>()
