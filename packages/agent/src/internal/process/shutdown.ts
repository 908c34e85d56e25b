import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Schedule from "effect/Schedule"
import * as Scope from "effect/Scope"
import { AgentStore } from "../../AgentStore.ts"
import { RunLimits } from "../../RunLimits.ts"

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

/** How long after their grace the runs have to store that they have stopped. */
const lastWords = Duration.seconds(2)

/**
 * A Scope for a server's runs. They all hear at once that it is stopping, and as early as the server tells. A commit
 * cannot be interrupted, so those that keep it from stopping in time are failed. To their runs, that is a crash.
 */
export const scopeForRuns: Effect.Effect<Scope.Scope, never, AgentStore | Scope.Scope> = Effect.gen(function* () {
  const [{ hangUp = Effect.void }, { shutdownGrace }] = [yield* AgentStore, yield* RunLimits]
  const stopping = yield* Latch.make()
  yield* stopping.await.pipe(
    Effect.andThen(Effect.sleep(Duration.sum(Duration.fromInputUnsafe(shutdownGrace), lastWords))),
    Effect.andThen(Effect.repeat(hangUp, Schedule.spaced("20 millis"))),
    Effect.forkScoped
  )

  const [runs, shutdown] = [yield* Scope.fork(yield* Effect.scope, "parallel"), yield* Shutdown]
  yield* Scope.addFinalizer(runs, stopping.open)
  if (shutdown) yield* Scope.addFinalizerExit(shutdown.scope, (exit) => Scope.close(runs, exit))
  return runs
})
