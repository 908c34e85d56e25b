import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import type { CallOrigin } from "../../CallContext.ts"
import type * as Mount from "../../Mount.ts"
import { Principal } from "../../Principal.ts"
import type { Refusal } from "../../Refusal.ts"
import type { AnySpec } from "../../Spec.ts"

const RefusedId = Symbol.for("effect-spec-agents/Refused")

/** What a refused call rejects with. It holds only what the caller may see. */
export class Refused extends Error implements Refusal {
  override readonly name = "Refused"
  readonly status: number
  readonly error: Refusal["error"]

  constructor({ status, error }: Refusal) {
    super(error.message)
    this.status = status
    this.error = error
    Object.defineProperty(this, RefusedId, {})
  }

  /** A bundler may put several copies of this class in one process. */
  static override [Symbol.hasInstance](value: unknown): value is Refused {
    return value instanceof Error && RefusedId in value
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

/** Runs Effects on a Layer, for callers that have Promises. */
export interface OnDemand<R> {
  readonly run: <A, E>(effect: Effect.Effect<A, E, R>, signal?: AbortSignal) => Promise<A>
  readonly dispose: () => Promise<void>
}

/** Builds the Layer on the first call. If that fails, as when the database is not up yet, the next call tries again. */
export const onDemand = <R>(layer: Layer.Layer<R, unknown>): OnDemand<R> => {
  let runtime = ManagedRuntime.make(layer)
  let isDisposed = false
  return {
    run: async (effect, signal) => {
      if (isDisposed) throw new Error("This mount has been disposed of.")
      const tried = runtime
      await tried.context().catch(async (error) => {
        if (runtime === tried && !isDisposed) runtime = ManagedRuntime.make(layer)
        await tried.dispose()
        throw error
      })
      signal?.throwIfAborted()
      return tried.runPromise(effect, { signal })
    },
    dispose: () => {
      isDisposed = true
      return runtime.dispose()
    }
  }
}

export class Mounted extends Context.Service<Mounted, Mount.Mount>()("effect-spec-agents/PromiseMount") {}

/** The calls of a `Mount`, as Promises. */
export const promiseMount = <S extends AnySpec>({ run, dispose }: OnDemand<Mounted>): PromiseMount<S> => {
  const call = (name: string, raw: unknown, { principal, ipAddress, request, idempotencyKey }: CallOptions) =>
    Mounted.use((mount) => mount.call(name, raw, { ipAddress, request, idempotencyKey })).pipe(
      Effect.provideService(Principal, principal)
    )

  return {
    dispatch: ({ definition }, args, options) =>
      call(definition.name, args, options).pipe(
        Effect.mapError((refusal) => new Refused(refusal)),
        Effect.flatMap(definition.output.parse),
        (effect) => run(effect, options.signal)
      ),
    respond: (name, raw, options) =>
      call(name, raw, options).pipe(
        Effect.match({
          onSuccess: (output) => Response.json(output),
          onFailure: ({ status, error }) => Response.json({ error }, { status })
        }),
        (effect) => run(effect, options.signal)
      ),
    dispose
  }
}
