import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"

/** How a server that stops lets its routes wind down while it can still answer for them. */
export interface Shutdown {
  /** Closed once the server has stopped listening. It cuts off no request before that is done. */
  readonly scope: Scope.Scope
  /** Waits until every request that may write has been answered. */
  readonly writesAnswered: Effect.Effect<void>
}

/** `Server.layer` gives its routes one. */
export const Shutdown: Context.Reference<Shutdown | undefined> = Context.Reference<Shutdown | undefined>(
  "effect-spec-agents/Shutdown",
  { defaultValue: () => undefined }
)

/** A Scope for a server's runs. They all hear at once that it is stopping, and as early as the server tells. */
export const scopeForRuns: Effect.Effect<Scope.Scope, never, Scope.Scope> = Effect.gen(function* () {
  const [runs, shutdown] = [yield* Scope.fork(yield* Effect.scope, "parallel"), yield* Shutdown]
  if (shutdown) yield* Scope.addFinalizerExit(shutdown.scope, (exit) => Scope.close(runs, exit))
  return runs
})
