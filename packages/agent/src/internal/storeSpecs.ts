import * as Effect from "effect/Effect"
import type { PageSource } from "effect-spec-agents"
import { StoreError } from "../Repositories.ts"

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
