import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import { CallContext, Principal } from "effect-spec-agents"
import { AgentDeps, RunContext, type Toolset } from "effect-spec-agents/tools"
import type { Owner } from "../../records/Records.ts"
import type { Feed } from "../run/feed.ts"
import { makeSeats, type Seats } from "./seats.ts"

/** A run that is working in this process. */
export interface ActiveRun {
  readonly owner: Owner
  readonly conversationId: string
  readonly epoch: number
  readonly feed: Feed
  /** Its feed starts after this event. */
  readonly after: number
  /** Stops the work, and waits until that is stored. */
  readonly cancel: Effect.Effect<void>
}

/** What this process holds beside a store, for as long as the store is open. */
export interface LocalState {
  readonly active: Map<string, ActiveRun>
  readonly seats: Seats
  /** When this process first worked with an agent, by its tools. */
  readonly workingSince: WeakMap<object, number>
  /** Held by the one run at a time that is suspected of killing its process. */
  readonly alone: Semaphore.Semaphore
  /** Starts short work that nobody waits for but the store, before it closes. */
  readonly detach: (work: Effect.Effect<void>) => Effect.Effect<void>
  /** Starts background work once for all who ask by this name, and keeps it until the last of their Scopes closes. */
  readonly share: (
    name: string,
    start: Effect.Effect<void, never, Scope.Scope>
  ) => Effect.Effect<void, never, Scope.Scope>
  /** Mounts a toolset the first time that a run needs it. */
  readonly mount: (toolset: Toolset.Toolset) => Effect.Effect<Toolset.ToolsForRun<never>>
}

const withoutCaller = Context.omit(Principal, AgentDeps, RunContext, CallContext)

export const makeLocalState: Effect.Effect<LocalState, never, Scope.Scope> = Effect.gen(function* () {
  const [lifetime, detached] = [yield* Effect.scope, yield* FiberSet.make()]
  yield* Effect.addFinalizer(() => FiberSet.awaitEmpty(detached))
  const mounts = new WeakMap<
    Toolset.Toolset,
    { readonly lock: Semaphore.Semaphore; tools?: Toolset.ToolsForRun<never> }
  >()

  const [shared, built] = [new Map<string, Layer.Layer<never>>(), yield* Layer.makeMemoMap]

  const open = Effect.fnUntraced(function* (toolset: Toolset.Toolset) {
    const scope = yield* Scope.fork(lifetime)
    const context = Context.add(withoutCaller(yield* Effect.context<never>()), Scope.Scope, scope)
    return yield* Effect.setContext(toolset.mount, context).pipe(
      Effect.onError((cause) => Scope.close(scope, Exit.failCause(cause)))
    )
  })

  return {
    active: new Map(),
    seats: makeSeats(),
    workingSince: new WeakMap(),
    alone: Semaphore.makeUnsafe(1),
    detach: (work) => Effect.asVoid(FiberSet.run(detached, work)),
    share: Effect.fnUntraced(function* (name, start) {
      if (!shared.has(name)) shared.set(name, Layer.effectDiscard(start))
      yield* Layer.buildWithMemoMap(shared.get(name)!, built, yield* Effect.scope)
    }),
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
