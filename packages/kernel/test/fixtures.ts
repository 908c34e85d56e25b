import { Cause, Effect, Exit, type Layer, Schema } from "effect"
import {
  type AnySpec,
  type Declaration,
  dispatch,
  type DispatchOptions,
  Permission,
  Principal,
  Refusal,
  SelectorSpec,
  ServiceSpec,
  Transactor,
  Unrestricted
} from "effect-spec-agents"
import { type CallHooks, dispatcherOf } from "#kernel"

export const ada: Principal = { id: "ada", tenantId: "acme" }
export const bob: Principal = { id: "bob" }
export const staff: Principal = { id: "sam", staff: true }

export const IsStaff = Permission.make(({ principal }) => principal.staff === true, "is staff")
export const IsOwner = Permission.row<{ ownerId: string }>(
  ({ principal, instance }) => instance.ownerId === principal.id,
  "owns it"
)

export const description = "A spec under test."
export const Id = Schema.Struct({ id: Schema.Int })

export const orders = [
  { id: 1, ownerId: "ada", status: "open", total: 30 },
  { id: 2, ownerId: "bob", status: "open", total: 500 },
  { id: 3, ownerId: "ada", status: "shipped", total: 10 }
]
export const findOrder = ({ id }: { readonly id: number }) => orders.find((order) => order.id === id)

export interface Options extends DispatchOptions, CallHooks {
  readonly as?: Principal
}

/** Dispatches as a host does, with its hooks. */
export const hosted = (spec: AnySpec, raw: unknown, options: DispatchOptions & CallHooks = {}) =>
  Effect.flatMap(dispatcherOf(spec), (dispatcher) => dispatcher.dispatch(raw, options, options))

/** Dispatches as `ada` unless told, with no transaction. Other services come from the caller's context. */
export const call = (spec: AnySpec, raw?: unknown, { as = ada, ...options }: Options = {}) =>
  (options.gate || options.aroundRead ? hosted : dispatch)(spec, raw, options).pipe(
    Effect.provide(spec.layer as Layer.Layer<unknown, never, Transactor>),
    Effect.provide([Transactor.layerNone, Principal.layer(as)])
  )

/** The refusal that a call ends in. */
export const refused = (spec: AnySpec, raw?: unknown, options?: Options) =>
  Effect.map(Effect.flip(call(spec, raw, options)), (error) => Refusal.fromError(error, spec.definition.errors))

/** `"ok"`, or the code of the refusal. */
export const outcome = (spec: AnySpec, raw?: unknown, options?: Options) =>
  Effect.match(call(spec, raw, options), {
    onSuccess: () => "ok",
    onFailure: (error) => Refusal.fromError(error, spec.definition.errors).error.code
  })

/** The defect that an effect ends in, as text. */
export const defectOf = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.map(Effect.exit(effect), (exit) =>
    Exit.isFailure(exit) && Cause.hasDies(exit.cause) ? String(Cause.squash(exit.cause)) : "no defect"
  )

/** A spec with these reads, and a way to learn what its service is given. */
export const taking = (reads: Declaration.Fields) => {
  let seen: unknown
  const spec = ServiceSpec<unknown>()("take", { description, reads })
    .permissions(Unrestricted)
    .service(({ args }) => Effect.sync(() => (seen = args)))
  return {
    spec,
    args: (raw: unknown, options?: Options) => Effect.map(call(spec, raw, options), () => seen),
    issues: (raw: unknown) => Effect.map(refused(spec, raw), ({ error }) => error.issues!)
  }
}

/** A spec that presents whatever row it is told to. */
export const presenting = (presenter: Schema.Top) => {
  let row: unknown
  const spec = SelectorSpec<unknown>()("show", { kind: "one", description, presenter })
    .selector(() => row)
    .permissions(Unrestricted)
  const show = (value: unknown, options?: Options) =>
    Effect.suspend(() => {
      row = value
      return call(spec, {}, options)
    })
  return { spec, show }
}
