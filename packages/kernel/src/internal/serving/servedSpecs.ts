import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import type { Call } from "../../CallContext.ts"
import { DeclarationError, type KernelError } from "../../Errors.ts"
import type { Audience } from "../../Output.ts"
import { Principal } from "../../Principal.ts"
import { type ServerArguments, serverArgumentsByName } from "../../ServerArguments.ts"
import type { AnySpec } from "../../Spec.ts"
import type { Dispatcher } from "../dispatch/Dispatcher.ts"
import type { Failure } from "../dispatch/failures.ts"
import type { CallHooks, Rehearsal } from "../dispatch/hooks.ts"
import { invoke, type Outcome } from "../dispatch/outcome.ts"

// What `Mount` and `SpecToolset` share: who is offered which spec, with which server arguments and seeds. `Who` is a
// principal to the one and a run to the other. Their signatures ask the app for the services, which are erased here.

/** A spec, and the name that it is served under. */
export interface NamedSpec {
  readonly name: string
  readonly spec: AnySpec
}

/** A spec as someone is offered it. */
export interface ListedSpec extends NamedSpec {
  readonly serverArguments: ServerArguments | undefined
}

export interface ServingOptions<Who> {
  readonly audience: Audience
  readonly maxPageSize: number | undefined
  readonly isListed: ((named: NamedSpec, who: Who) => Outcome<boolean>) | undefined
  /** The app's function, and the name of the option that it was given as. */
  readonly serverArguments: readonly [
    option: string,
    of: ((who: Who) => Outcome<Readonly<Record<string, ServerArguments | undefined>>>) | undefined
  ]
  readonly poolSeeds: Layer.Layer<never, unknown> | undefined
  /** The services, beside the principal, that no seed may replace. */
  readonly reserved?: ReadonlyArray<Context.Key<unknown, unknown>>
}

/** One call's way into its spec, with its seeds and options in place. */
export interface Entrance {
  readonly dispatcher: Dispatcher
  readonly dispatch: (raw: unknown, hooks: CallHooks) => Effect.Effect<Schema.JsonObject, Failure>
  readonly decode: (raw: unknown) => Effect.Effect<Schema.JsonObject, Failure>
  readonly authorize: (raw: unknown) => Effect.Effect<void, Failure>
  readonly rehearse: (raw: unknown) => Effect.Effect<Rehearsal, Failure>
}

export interface ServedSpecs<Who> {
  /** Those of these specs that someone is offered. */
  readonly listed: (who: Who, among?: ReadonlyArray<NamedSpec>) => Effect.Effect<ReadonlyArray<ListedSpec>>
  readonly dispatcherOf: (spec: AnySpec) => Effect.Effect<Dispatcher>
  /** Builds a call's own seeds, which last as long as the Scope. */
  readonly enter: (
    listed: ListedSpec,
    call: Partial<Call>,
    callSeeds: (() => Layer.Layer<never, KernelError>) | undefined
  ) => Effect.Effect<Entrance, KernelError, Scope>
}

/** The host's view of a spec's service. */
export const dispatcherOf = (spec: AnySpec): Effect.Effect<Dispatcher> =>
  Effect.map(Effect.context<never>(), (context) => Context.getUnsafe(context, spec)["~dispatcher"])

const buildAfresh = <E>(layer: Layer.Layer<never, E>) =>
  Effect.flatMap(Effect.scope, (scope) => Layer.buildWithMemoMap(layer, Layer.makeMemoMapUnsafe(), scope))

/** Builds the `poolSeeds`. A seed may have only one source. */
export const serveSpecs: <Who>(
  specs: ReadonlyArray<NamedSpec>,
  options: ServingOptions<Who>
) => Effect.Effect<ServedSpecs<Who>, never, Scope> = Effect.fnUntraced(function* <Who>(
  specs: ReadonlyArray<NamedSpec>,
  options: ServingOptions<Who>
): Effect.fn.Return<ServedSpecs<Who>, never, Scope> {
  const { audience, maxPageSize: maxLimit, isListed, poolSeeds, reserved = [] } = options
  const [option, serverArgumentsOf] = options.serverArguments
  const names = new Set(specs.map(({ name }) => name))

  const requireOneSource = ({ name, spec }: NamedSpec, own: Context.Context<never>, other: Context.Context<never>) => {
    const twice =
      [Principal, ...reserved].find(({ key }) => own.mapUnsafe.has(key)) ??
      spec.definition.seeds.find(({ key }) => own.mapUnsafe.has(key) && other.mapUnsafe.has(key))
    if (twice) {
      throw new DeclarationError(
        name,
        `${twice.key} has two sources; provide it from one of the caller, poolSeeds and callSeeds.`
      )
    }
  }

  const pool = poolSeeds ? yield* Effect.orDie(buildAfresh(poolSeeds)) : Context.empty()
  for (const named of specs) requireOneSource(named, pool, Context.empty())

  return {
    listed: Effect.fnUntraced(function* (who, among = specs) {
      const given = serverArgumentsOf && (yield* invoke(() => serverArgumentsOf(who)))
      const servers = serverArgumentsByName(option, given, (name) => names.has(name))
      const listed: Array<ListedSpec> = []
      for (const { name, spec } of among) {
        if (isListed && (yield* invoke(() => isListed({ name, spec }, who))) !== true) continue
        listed.push({ name, spec, serverArguments: servers.get(name) })
      }
      return listed
    }),
    dispatcherOf: (spec) => Effect.provideContext(dispatcherOf(spec), pool),
    enter: Effect.fnUntraced(function* (listed, call, callSeeds) {
      const own = callSeeds && (yield* Effect.provideContext(buildAfresh(Layer.suspend(callSeeds)), pool))
      if (own) requireOneSource(listed, own, pool)
      const seeded = Effect.provideContext(own ? Context.merge(pool, own) : pool)
      const dispatcher = yield* seeded(dispatcherOf(listed.spec))
      const given = { audience, call, maxLimit, serverArguments: listed.serverArguments }
      return {
        dispatcher,
        dispatch: (raw, hooks) => seeded(dispatcher.dispatch(raw, given, hooks)),
        decode: (raw) => seeded(dispatcher.decode(raw, given)),
        authorize: (raw) => seeded(dispatcher.authorize(raw, given)),
        rehearse: (raw) => seeded(dispatcher.rehearse(raw, given))
      }
    })
  }
})
