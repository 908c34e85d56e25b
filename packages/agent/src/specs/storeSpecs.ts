import * as Effect from "effect/Effect"
import type { PageSource, SelectorPermissionsStage } from "effect-spec-agents"
import { StoreError } from "../records/Scoped.ts"

/** The types of a selector that lacks only its permission, which the app gives. */
export type DeclaredBy<Stage> = Stage extends SelectorPermissionsStage<infer T, infer _Row, infer _R> ? T : never

/** To a spec's caller, a store that fails is `internal`. */
export const orInternal = <A, E, R>(
  effect: Effect.Effect<A, E | StoreError, R>
): Effect.Effect<A, Exclude<E, StoreError>, R> =>
  Effect.catch(effect, (error) =>
    error instanceof StoreError ? Effect.die(error) : Effect.fail(error as Exclude<E, StoreError>)
  )

export const pages = <Row, E, R>(
  source: Effect.Effect<PageSource<Row, StoreError>, E | StoreError, R>
): Effect.Effect<PageSource<Row>, Exclude<E, StoreError>, R> =>
  Effect.map(orInternal(source), ({ count, slice }) => ({
    count: Effect.orDie(count),
    slice: (part) => Effect.orDie(slice(part))
  }))
