import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import { CallContext, Principal } from "effect-spec-agents"
import { AgentDeps, RunContext, type Toolset } from "effect-spec-agents/tools"
import type { Owner } from "../Records.ts"
import type { Feed } from "./feed.ts"

/** A run that is working in this process. */
export interface ActiveRun {
  readonly owner: Owner
  readonly feed: Feed
  /** Its feed starts after this event. */
  readonly after: number
  /** Stops the work, and waits until that is stored. */
  readonly cancel: Effect.Effect<void>
}

/** What this process holds beside a store, for as long as the store is open. */
export interface LocalHost {
  readonly active: Map<string, ActiveRun>
  /** Waits for work that goes on even if the waiter is interrupted. */
  readonly outlive: (work: Effect.Effect<void>) => Effect.Effect<void>
  /** Mounts a toolset the first time that a run needs it. */
  readonly mount: (toolset: Toolset.Toolset) => Effect.Effect<Toolset.ToolsForRun<never>>
}

const withoutCaller = Context.omit(Principal, AgentDeps, RunContext, CallContext)

export const makeLocalHost: Effect.Effect<LocalHost, never, Scope.Scope> = Effect.map(Effect.scope, (lifetime) => {
  const mounts = new WeakMap<
    Toolset.Toolset,
    { readonly lock: Semaphore.Semaphore; tools?: Toolset.ToolsForRun<never> }
  >()

  const open = Effect.fnUntraced(function* (toolset: Toolset.Toolset) {
    const scope = yield* Scope.fork(lifetime)
    const context = Context.add(withoutCaller(yield* Effect.context<never>()), Scope.Scope, scope)
    return yield* Effect.setContext(toolset.mount, context).pipe(
      Effect.onError((cause) => Scope.close(scope, Exit.failCause(cause)))
    )
  })

  return {
    active: new Map(),
    outlive: (work) =>
      Effect.forkIn(work, lifetime, { startImmediately: true }).pipe(
        Effect.flatMap((fiber) => Effect.interruptible(Fiber.await(fiber))),
        Effect.exit,
        Effect.asVoid
      ),
    mount: (toolset) =>
      Effect.suspend(() => {
        const mount = mounts.get(toolset) ?? mounts.set(toolset, { lock: Semaphore.makeUnsafe(1) }).get(toolset)!
        const once = Effect.suspend(() =>
          mount.tools ? Effect.succeed(mount.tools) : Effect.map(open(toolset), (tools) => (mount.tools = tools))
        )
        return mount.tools ? once : mount.lock.withPermit(once)
      })
  }
})
