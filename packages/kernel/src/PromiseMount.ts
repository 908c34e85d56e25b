import * as Layer from "effect/Layer"
import { Mounted, onDemand, type PromiseMount, promiseMount } from "./internal/serving/promises.ts"
import * as Mount from "./Mount.ts"
import type { AnySpec } from "./Spec.ts"
import type { SpecRegistry } from "./SpecRegistry.ts"

export { type CallOptions, type PromiseMount, Refused } from "./internal/serving/promises.ts"

/**
 * Lets plain `async` code call a registry's specs. `services` has what they need, and is built on the first call.
 *
 * ```ts
 * const api = PromiseMount.make(specs, Transactor.layerNone)
 * const order = await api.dispatch(CancelOrder, { id: "o1" }, { principal: { id: "ada" } })
 * ```
 */
export const make = <
  S extends AnySpec,
  Pool = never,
  PoolNeeds = never,
  CallSeeds = never,
  CallNeeds = never,
  R = never,
  Provided = never,
  Unmet = never
>(
  registry: SpecRegistry<S>,
  services: Layer.Layer<Provided, unknown, Unmet> &
    NoInfer<
      Mount.Providing<
        | S["~types"]["services"]
        | Exclude<Mount.Needs<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R>, S["~types"]["self"]>,
        Provided,
        Unmet
      >
    >,
  options?: Mount.Options<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R>
): PromiseMount<S> => {
  const mounted = Layer.effect(Mounted, Mount.make(registry, "http", options))
  const layer = mounted.pipe(Layer.provide(registry.layer), Layer.provideMerge(services))
  return promiseMount(onDemand(layer as Layer.Layer<unknown, unknown>))
}
