import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import type { CallOrigin } from "./CallContext.ts"
import * as Mount from "./Mount.ts"
import { Principal } from "./Principal.ts"
import type { Refusal } from "./Refusal.ts"
import type { AnySpec } from "./Spec.ts"
import type { SpecRegistry } from "./SpecRegistry.ts"

/** What `dispatch` rejects with. It holds only what the caller may see. */
export class Refused extends Error implements Refusal {
  override readonly name = "Refused"
  readonly status: number
  readonly error: Refusal["error"]

  constructor({ status, error }: Refusal) {
    super(error.message)
    this.status = status
    this.error = error
  }
}

export interface CallOptions extends Omit<CallOrigin, "transport"> {
  readonly principal: Principal
  /** Interrupts the call, which rolls it back. */
  readonly signal?: AbortSignal | undefined
}

/** A registry for code that is not written in Effect. Approvals, idempotency keys and audit hold as over HTTP. */
export interface PromiseMount<S extends AnySpec> {
  /** Calls a spec and gives its output, or rejects with `Refused`. */
  readonly dispatch: <One extends S>(
    spec: One,
    args: One["~types"]["input"],
    options: CallOptions
  ) => Promise<One["~types"]["output"]>
  /** Calls a spec with arguments as they arrived, even as JSON text, and gives its output or refusal as JSON. */
  readonly respond: (name: string, raw: unknown, options: CallOptions) => Promise<Response>
  /** Releases the Layer. */
  readonly dispose: () => Promise<void>
}

class Mounted extends Context.Service<Mounted, Mount.Mount>()("effect-spec-agents/PromiseMount") {}

/** Serves a registry to Promises. `services` has what the specs need, and is built on the first call. */
export const make = <
  S extends AnySpec,
  Pool = never,
  PoolNeeds = never,
  CallSeeds = never,
  CallNeeds = never,
  R = never
>(
  registry: SpecRegistry<S>,
  services: Layer.Layer<
    NoInfer<
      S["~types"]["services"] | Exclude<Mount.Needs<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R>, S["~types"]["self"]>
    >,
    unknown
  >,
  options?: Mount.Options<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R>
): PromiseMount<S> => {
  const mounted = Layer.effect(Mounted, Mount.make(registry, "http", options))
  const runtime = ManagedRuntime.make(
    mounted.pipe(Layer.provide(registry.layer), Layer.provideMerge(services)) as Layer.Layer<unknown, unknown>
  )
  const call = (name: string, raw: unknown, { principal, ipAddress, request, idempotencyKey }: CallOptions) =>
    Mounted.use((mount) => mount.call(name, raw, { ipAddress, request, idempotencyKey })).pipe(
      Effect.provideService(Principal, principal)
    )

  return {
    dispatch: ({ definition }, args, options) =>
      call(definition.name, args, options).pipe(
        Effect.mapError((refusal) => new Refused(refusal)),
        Effect.flatMap(definition.output.parse),
        (effect) => runtime.runPromise(effect, { signal: options.signal })
      ),
    respond: (name, raw, options) =>
      call(name, raw, options).pipe(
        Effect.match({
          onSuccess: (output) => Response.json(output),
          onFailure: ({ status, error }) => Response.json({ error }, { status })
        }),
        (effect) => runtime.runPromise(effect, { signal: options.signal })
      ),
    dispose: () => runtime.dispose()
  }
}
