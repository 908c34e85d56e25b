import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

/** What this process holds beside a store, for as long as the store is open. */
export interface LocalHost {
  readonly scope: Scope.Scope
}

export const makeLocalHost: Effect.Effect<LocalHost, never, Scope.Scope> = Effect.map(Effect.scope, (scope) => ({
  scope
}))
