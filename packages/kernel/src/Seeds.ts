import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { DeclarationError } from "./Errors.ts"
import { Principal } from "./Principal.ts"
import type { AnySpec } from "./Spec.ts"

/** A spec, and the name that it is served under. */
export interface NamedSpec {
  readonly name: string
  readonly spec: AnySpec
}

/** Runs one call with the pool's seeds and, if it has any, its own. */
export type WithSeeds = <A, E, CallError>(
  effect: Effect.Effect<A, E, unknown>,
  served: NamedSpec,
  callSeeds: (() => Layer.Layer<never, CallError, unknown>) | undefined
) => Effect.Effect<A, E | CallError, unknown>

const buildAfresh = <A, E, R>(layer: Layer.Layer<A, E, R>) =>
  Effect.flatMap(Effect.scope, (scope) => Layer.buildWithMemoMap(layer, Layer.makeMemoMapUnsafe(), scope))

/**
 * For adapters: builds a mount's `poolSeeds`. A seed may have only one source, and none replaces the principal or a
 * `reserved` service.
 */
export const mount: (
  specs: ReadonlyArray<NamedSpec>,
  poolSeeds: Layer.Layer<never, unknown, unknown> | undefined,
  reserved?: ReadonlyArray<Context.Key<unknown, unknown>>
) => Effect.Effect<WithSeeds, never, unknown> = Effect.fnUntraced(function* (specs, poolSeeds, reserved = []) {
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
  for (const served of specs) requireOneSource(served, pool, Context.empty())

  const withSeeds: WithSeeds = (effect, served, callSeeds) => {
    const seeded = callSeeds
      ? Effect.scoped(
          Effect.flatMap(buildAfresh(Layer.suspend(callSeeds)), (own) => {
            requireOneSource(served, own, pool)
            return Effect.provideContext(effect, own)
          })
        )
      : effect
    return poolSeeds ? Effect.provideContext(seeded, pool) : seeded
  }
  return withSeeds
})
