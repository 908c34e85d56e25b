import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { JsonSchema } from "effect/JsonSchema"
import type * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { ArgumentLimits } from "./ArgumentLimits.ts"
import type { CallOrigin, Caller, Transport } from "./CallContext.ts"
import { type KernelError, NotFound, ServiceValidationError } from "./Errors.ts"
import { newCaller } from "./internal/dispatch/caller.ts"
import type { Failure } from "./internal/dispatch/failures.ts"
import { withoutCall } from "./internal/dispatch/lifetimes.ts"
import { exceededLimit } from "./internal/schema/measure.ts"
import { enrol } from "./internal/serving/enrolment.ts"
import { Gatekeeper } from "./internal/serving/gatekeeper.ts"
import { type RequestKey, requestKey } from "./internal/serving/requestKey.ts"
import { type NamedSpec, serveSpecs } from "./internal/serving/servedSpecs.ts"
import { nearestNames } from "./Nearest.ts"
import { checkMaxPageSize } from "./OutputPage.ts"
import { type CurrentPrincipal, Principal } from "./Principal.ts"
import * as Refusal from "./Refusal.ts"
import type { ServerArguments } from "./ServerArguments.ts"
import { type AnySpec, type CallServices, specInputSchema, specOutputSchema } from "./Spec.ts"
import type { SpecRegistry } from "./SpecRegistry.ts"
import type { Outcome } from "./internal/dispatch/outcome.ts"

/** One of a mount's specs, for one principal. */
export interface Served<S extends AnySpec = AnySpec> {
  readonly name: S["definition"]["name"]
  readonly spec: S
  readonly principal: Principal
}

/** What every surface that serves a registry takes. */
export interface Options<S extends AnySpec, Pool, PoolNeeds, CallSeeds, CallNeeds, R> {
  /** Whether the principal is served a spec at all. Listing one grants nothing: permissions are asked on every call. */
  readonly isListed?: (served: Served<S>) => Outcome<boolean, never, R>
  /** Seeds that are built once, without a principal. */
  readonly poolSeeds?: Layer.Layer<Pool, unknown, PoolNeeds>
  /** Seeds that are built for each call. */
  readonly callSeeds?: (
    served: Served<S> & Caller
  ) => Layer.Layer<CallSeeds, KernelError, CallNeeds> &
    ([Extract<CallSeeds, NoInfer<Pool>>] extends [never] ? unknown : "poolSeeds already provides this seed")
  /** The arguments that the server binds or withholds for this principal, by spec. */
  readonly serverArguments?: (
    principal: Principal
  ) => Outcome<{ readonly [Name in S["definition"]["name"]]?: ServerArguments }>
  /** Lowers every list's largest page. */
  readonly maxPageSize?: number
}

/** What the app must provide: the specs' services, and the seeds that the mount does not build. */
export type Needs<S extends AnySpec, Pool, PoolNeeds, CallSeeds, CallNeeds, R> =
  | PoolNeeds
  | Exclude<Exclude<CallServices<S>, CallSeeds> | CallNeeds, Pool | CurrentPrincipal>
  | Exclude<R, CurrentPrincipal>

/** A spec as one principal is offered it. */
export interface Offer extends NamedSpec {
  readonly inputSchema: JsonSchema
  readonly outputSchema: JsonSchema
}

/** A registry with its services in place. An adapter translates its protocol to these, and decides nothing. */
export interface Mount {
  readonly list: Effect.Effect<ReadonlyArray<Offer>, never, CurrentPrincipal>
  /** Dispatches arguments as they arrived. `origin.idempotencyKey` is the caller's own key. Selectors ignore it. */
  readonly call: (
    name: string,
    raw: unknown,
    origin?: Omit<CallOrigin, "transport">
  ) => Effect.Effect<Schema.JsonObject, Refusal.Refusal, CurrentPrincipal>
  /**
   * Whether a call would get as far as asking a person. A write goes to its gate and is rolled back, and a read stops
   * before its lookup. Nothing is stored.
   */
  readonly check: (...call: Parameters<Mount["call"]>) => Effect.Effect<void, Refusal.Refusal, CurrentPrincipal>
}

/**
 * Serves a registry on a transport, for an adapter of your own. `agent` and `mcp` get the `agent` audience, and the
 * others the `client`'s.
 *
 * ```ts
 * const mount = yield* Mount.make(specs, "http")
 * const json = yield* mount.call("cancel_order", { id: "o1" })
 * ```
 */
export const make = <
  S extends AnySpec,
  Pool = never,
  PoolNeeds = never,
  CallSeeds = never,
  CallNeeds = never,
  R = never
>(
  registry: SpecRegistry<S>,
  transport: Transport,
  options: Options<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> = {}
): NoInfer<Effect.Effect<Mount, never, Needs<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> | Scope>> =>
  open(registry, transport, options as never) as Effect.Effect<Mount>

const open = Effect.fnUntraced(function* (
  registry: Pick<SpecRegistry<AnySpec>, "specs" | "get">,
  transport: Transport,
  options: Options<AnySpec, never, never, never, never, never>
) {
  const { isListed, poolSeeds, callSeeds, serverArguments, maxPageSize } = options
  checkMaxPageSize(transport, maxPageSize)
  const audience = transport === "agent" || transport === "mcp" ? "agent" : "client"
  const named = registry.specs.map((spec) => ({ name: spec.definition.name, spec }))
  const specs = yield* serveSpecs<Principal>(named, {
    audience,
    maxPageSize,
    poolSeeds,
    isListed: isListed && ((entry, principal) => isListed({ ...entry, principal })),
    serverArguments: ["serverArguments", serverArguments]
  })
  const [gatekeeper, services] = [yield* Gatekeeper, withoutCall(yield* Effect.context<never>())]
  yield* enrol(named, ({ spec }) => Effect.provideContext(specs.dispatcherOf(spec), services))

  const list = Effect.map(Principal.use(specs.listed), (listed) =>
    listed.map(({ name, spec, serverArguments }) => ({
      name,
      spec,
      inputSchema: specInputSchema(spec, serverArguments, maxPageSize),
      outputSchema: specOutputSchema(spec, audience)
    }))
  )

  const unknown = Effect.fnUntraced(function* (name: string) {
    const names = (yield* list).map(({ name }) => name)
    const nearest = nearestNames(name.slice(0, 64), names, 3)
    const hint = nearest.length > 0 ? ` The nearest are ${nearest.join(", ")}.` : ""
    return yield* new NotFound({ message: `There is no "${name.slice(0, 64)}".${hint}` })
  })

  // The audience counts, or a repeat on another surface would be shown the fields that its own hides.
  const keyOf = Effect.fnUntraced(function* ({ principal, call }: Caller, raw: unknown, key: string) {
    const exceeded = exceededLimit(raw, yield* ArgumentLimits, [])
    if (exceeded) return yield* new ServiceValidationError({ issues: [exceeded] })
    return yield* requestKey(principal, key, { name: call.action, audience, arguments: raw ?? {} })
  })

  /** Takes a call past the listing, its key and its seeds. */
  const enter = Effect.fnUntraced(function* (
    spec: AnySpec,
    { principal, call: given }: Caller,
    raw: unknown,
    sentKey?: string
  ) {
    const { name } = spec.definition
    const [listed] = yield* specs.listed(principal, [{ name, spec }])
    if (!listed) return yield* unknown(name)
    const key = sentKey === undefined ? undefined : yield* keyOf({ principal, call: given }, raw, sentKey)
    const call = key ? { ...given, idempotencyKey: handedOn(key) } : given
    const entrance = yield* specs.enter(listed, call, callSeeds && (() => callSeeds({ name, spec, principal, call })))
    return { entrance, call, key }
  })

  const call = Effect.fnUntraced(function* (spec: AnySpec, caller: Caller, raw: unknown, sentKey?: string) {
    const { definition } = spec
    const write = { definition, arguments: raw, ...caller }
    if (definition.kind !== "service") {
      const read = Effect.flatMap(enter(spec, caller, raw), ({ entrance }) => entrance.dispatch(raw, {}))
      if (!definition.audited) return yield* read
      const context = yield* Effect.context<Scope | CurrentPrincipal>()
      return yield* gatekeeper({ ...write, dispatch: () => Effect.provideContext(read, context) })
    }
    const entered = yield* Effect.exit(enter(spec, caller, raw, sentKey))
    // An attempt that the listing, the key or a seed refused is audited all the same.
    if (entered._tag === "Failure")
      return yield* gatekeeper({ ...write, dispatch: () => Effect.failCause(entered.cause) })
    const { entrance, call, key } = entered.value
    return yield* gatekeeper({
      ...write,
      call,
      dispatch: (hooks) => entrance.dispatch(raw, hooks),
      mounted: {
        key,
        authorize: entrance.authorize(raw),
        rehearse: entrance.rehearse(raw),
        connection: entrance.dispatcher.transactions.connection
      }
    })
  })

  const check = Effect.fnUntraced(function* (spec: AnySpec, caller: Caller, raw: unknown) {
    const { entrance } = yield* enter(spec, caller, raw)
    if (spec.definition.kind !== "service") return yield* entrance.authorize(raw)
    let isAtGate = false
    const stopped = entrance.dispatch(raw, { gate: () => Effect.sync(() => !(isAtGate = true)) })
    yield* Effect.catch(stopped, (error) => (isAtGate ? Effect.void : Effect.fail(error)))
  })

  /** Finds the spec and the caller, and gives any failure as a refusal. */
  const serve =
    <A>(
      use: (
        spec: AnySpec,
        caller: Caller,
        raw: unknown,
        key?: string
      ) => Effect.Effect<A, Failure, Scope | CurrentPrincipal>
    ) =>
    (name: string, raw: unknown, origin: Omit<CallOrigin, "transport"> = {}) => {
      const spec = registry.get(name)
      const served = Effect.contextWith((context: Context.Context<never>) => {
        const caller = newCaller(context, name, { ...origin, transport, idempotencyKey: crypto.randomUUID() })
        return spec ? Effect.scoped(use(spec, caller, raw, origin.idempotencyKey)) : unknown(name)
      })
      return Effect.catchCause(Effect.provideContext(served, services), (cause) =>
        Effect.flatMap(Refusal.fromCause(cause, spec?.definition.errors), Effect.fail)
      )
    }

  const mount: Mount = { list: Effect.provideContext(list, services), call: serve(call), check: serve(check) }
  return mount
})

/** The key that a spec hands on to outside systems, where two principals' keys must not meet. */
const handedOn = ({ key, fingerprint }: RequestKey) => `${key.slice(0, 32)}${fingerprint.slice(0, 32)}`

/** A Layer that the compiler asks for by this name lacks `Services`. */
export interface MissingLayer<Services> {
  readonly "merge in a Layer that provides": Services
}

/** A Layer that the compiler asks for by this name needs `Services` to be built. */
export interface UnmetNeed<Services> {
  readonly "use Layer.provideMerge to give this Layer": Services
}

/** Holds a Layer to providing all that is `Needed` and needing nothing, with an error that names only what is lacking. */
export type Providing<Needed, Provided, Unmet> = [Unmet] extends [never]
  ? [Exclude<Needed, Provided>] extends [never]
    ? unknown
    : MissingLayer<Exclude<Needed, Provided>>
  : UnmetNeed<Unmet>
