import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { JsonSchema } from "effect/JsonSchema"
import type * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { ArgumentLimits } from "./ArgumentLimits.ts"
import type { CallOrigin, Caller, Transport } from "./CallContext.ts"
import { CallJournal, type JournalledCall, type RequestKey, requestKey } from "./CallJournal.ts"
import { type KernelError, NotFound, ServiceValidationError } from "./Errors.ts"
import { newCaller } from "./internal/dispatch/caller.ts"
import { enrol } from "./internal/dispatch/enrolment.ts"
import { overlay, withoutCall } from "./internal/dispatch/lifetimes.ts"
import { exceededLimit } from "./internal/schema/measure.ts"
import { after, settle } from "./internal/dispatch/outcome.ts"
import { nearestNames } from "./Nearest.ts"
import { checkMaxPageSize } from "./OutputPage.ts"
import { type CurrentPrincipal, Principal } from "./Principal.ts"
import * as Refusal from "./Refusal.ts"
import * as Seeds from "./Seeds.ts"
import { type ServerArguments, serverArgumentsByName } from "./ServerArguments.ts"
import { type AnySpec, type CallServices, specInputSchema, specOutputSchema } from "./Spec.ts"
import type { SpecRegistry } from "./SpecRegistry.ts"

/** One of a mount's specs, for one principal. */
export interface Served<S extends AnySpec = AnySpec> {
  readonly name: S["definition"]["name"]
  readonly spec: S
  readonly principal: Principal
}

/** What every surface that serves a registry takes. */
export interface Options<S extends AnySpec, Pool, PoolNeeds, Call, CallNeeds, R> {
  /** Whether the principal is served a spec at all. Listing one grants nothing: permissions are asked on every call. */
  readonly isListed?: (served: Served<S>) => Effect.Effect<boolean, never, R> | boolean
  /** Seeds that are built once, without a principal. */
  readonly poolSeeds?: Layer.Layer<Pool, unknown, PoolNeeds>
  /** Seeds that are built for each call. */
  readonly callSeeds?: (
    served: Served<S> & Caller
  ) => Layer.Layer<Call, KernelError, CallNeeds> &
    ([Extract<Call, NoInfer<Pool>>] extends [never] ? unknown : "poolSeeds already provides this seed")
  /** The arguments that the server binds or withholds for this principal, by spec. */
  readonly serverArguments?: (principal: Principal) => { readonly [Name in S["definition"]["name"]]?: ServerArguments }
  /** Lowers every list's largest page. */
  readonly maxPageSize?: number
}

/** What the app must provide: the specs' services, and the seeds that the mount does not build. */
export type Needs<S extends AnySpec, Pool, PoolNeeds, Call, CallNeeds, R> =
  | PoolNeeds
  | Exclude<Exclude<CallServices<S>, Call> | CallNeeds, Pool | CurrentPrincipal>
  | Exclude<R, CurrentPrincipal>

/** A spec as one principal is offered it. */
export interface Offer extends Seeds.NamedSpec {
  readonly inputSchema: JsonSchema
  readonly outputSchema: JsonSchema
}

/** A registry with its services in place. An adapter translates its protocol to these two, and decides nothing. */
export interface Mount {
  readonly list: Effect.Effect<ReadonlyArray<Offer>, never, CurrentPrincipal>
  /** Dispatches arguments as they arrived. `origin.idempotencyKey` is the caller's own key. Selectors ignore it. */
  readonly call: (
    name: string,
    raw: unknown,
    origin?: Omit<CallOrigin, "transport">
  ) => Effect.Effect<Schema.JsonObject, Refusal.Refusal, CurrentPrincipal>
}

/** Serves a registry on a transport. `agent` and `mcp` get the `agent` audience, and the others the `client`'s. */
export const make = <S extends AnySpec, Pool = never, PoolNeeds = never, Call = never, CallNeeds = never, R = never>(
  registry: SpecRegistry<S>,
  transport: Transport,
  options: Options<S, Pool, PoolNeeds, Call, CallNeeds, R> = {}
): NoInfer<Effect.Effect<Mount, never, Needs<S, Pool, PoolNeeds, Call, CallNeeds, R> | Scope>> =>
  open(registry, transport, options as never) as Effect.Effect<Mount>

const open = Effect.fnUntraced(function* (
  registry: Pick<SpecRegistry<AnySpec>, "specs" | "get">,
  transport: Transport,
  options: Options<AnySpec, never, unknown, never, unknown, unknown>
) {
  const { isListed, poolSeeds, callSeeds, serverArguments, maxPageSize } = options
  checkMaxPageSize(transport, maxPageSize)
  const audience = transport === "agent" || transport === "mcp" ? "agent" : "client"
  const named = registry.specs.map((spec) => ({ name: spec.definition.name, spec }))
  const [withSeeds, journal] = [yield* Seeds.mount(named, poolSeeds), yield* CallJournal]
  const services = withoutCall(yield* Effect.context<never>()) as Context.Context<unknown>
  yield* enrol(named, (entry) => Effect.provideContext(withSeeds(entry.spec, entry, undefined), services))

  const offers = (served: Served) => after(isListed ? isListed(served) : true, (verdict) => verdict === true)

  const serverArgumentsOf = (principal: Principal) =>
    serverArguments &&
    serverArgumentsByName("serverArguments", serverArguments(principal), (name) => !!registry.get(name))

  const list = Effect.gen(function* () {
    const principal = yield* Principal
    const servers = serverArgumentsOf(principal)
    const listed = yield* Effect.filter(named, (entry) => settle(offers({ ...entry, principal })))
    return listed.map(({ name, spec }) => ({
      name,
      spec,
      inputSchema: specInputSchema(spec, servers?.get(name), maxPageSize),
      outputSchema: specOutputSchema(spec, audience)
    }))
  })

  const unknown = Effect.fnUntraced(function* (name: string) {
    const names = (yield* list).map(({ name }) => name)
    const nearest = nearestNames(name.slice(0, 64), names, 3)
    const hint = nearest.length > 0 ? ` The nearest are ${nearest.join(", ")}.` : ""
    return yield* new NotFound({ message: `There is no "${name.slice(0, 64)}".${hint}` })
  })

  // The audience counts, or a repeat on another surface would be shown the fields that its own hides.
  const keyOf = Effect.fnUntraced(function* ({ name, principal }: Served, raw: unknown, key: string) {
    const exceeded = exceededLimit(raw, yield* ArgumentLimits, [])
    if (exceeded) return yield* new ServiceValidationError({ issues: [exceeded] })
    return yield* requestKey(principal, key, { name, audience, arguments: raw ?? {} })
  })

  const call = (context: Context.Context<never>, spec: AnySpec, raw: unknown, origin: CallOrigin) => {
    const { name, kind } = spec.definition
    const principal = Context.getOrUndefined(context, Principal) ?? Principal.anonymous
    const [served, dispatcher] = [{ name, spec, principal }, Context.getUnsafe(context, spec)]
    let isJournalled = false

    // The spec hands the key on to outside systems, where two principals' keys must not meet.
    const entryWith = (key: RequestKey | undefined): JournalledCall => {
      const idempotencyKey = key && `${key.key.slice(0, 32)}${key.fingerprint.slice(0, 32)}`
      const { call } = newCaller(context, name, Object.assign({}, origin, { transport, idempotencyKey }))
      return { principal, call, spec, dispatcher, arguments: raw, key }
    }

    const serveWith = (key: RequestKey | undefined) => {
      const entry = entryWith(key)
      const server = serverArgumentsOf(principal)?.get(name)
      const own = { audience, call: entry.call, serverArguments: server, maxLimit: maxPageSize } as const
      const dispatched = Effect.suspend(() => {
        isJournalled = true
        return journal(entry, (host) => dispatcher.dispatch(raw, Object.assign({}, host, own)))
      })
      return withSeeds(dispatched, served, callSeeds && (() => callSeeds({ ...served, call: entry.call })))
    }

    const sentKey = kind === "service" ? origin.idempotencyKey : undefined
    const serve = Effect.suspend(() =>
      after(offers(served), (isOffered) => {
        if (!isOffered) return unknown(name)
        return sentKey === undefined ? serveWith(undefined) : Effect.flatMap(keyOf(served, raw, sentKey), serveWith)
      })
    )

    // An attempt that the listing, the key or a seed refused is an attempt all the same.
    return Effect.catchCause(serve, (cause) =>
      isJournalled ? Effect.failCause(cause) : journal(entryWith(undefined), () => Effect.failCause(cause))
    )
  }

  const withServices = overlay(services) as (context: Context.Context<never>) => Context.Context<unknown>
  const mount: Mount = {
    list: Effect.provideContext(list, services),
    call: (name, raw, origin = {}) => {
      const spec = registry.get(name)
      const called = spec ? Effect.withFiber(({ context }) => call(context, spec, raw, origin)) : unknown(name)
      return Effect.catchCause(Effect.updateContext(called, withServices), (cause) =>
        Effect.flatMap(Refusal.fromCause(cause, spec?.definition.errors), Effect.fail)
      )
    }
  }
  return mount
})
