import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import * as Stream from "effect/Stream"
import type { CurrentPrincipal, NotPermitted } from "effect-spec-agents"
import { AgentStore } from "./AgentStore.ts"
import { briefRun, type LookupError } from "./internal/run/briefRun.ts"
import { CurrentIdentity, identify, type Named } from "./internal/run/identity.ts"
import { withStoredSteps } from "./internal/run/steps.ts"
import { storedEvents } from "./internal/run/storedEvents.ts"
import { closingEvent, toRun } from "./internal/run/views.ts"
import { currentOwner } from "./records/Scoped.ts"
import type { RunWithSteps } from "./Run.ts"
import type { RunEvent } from "./RunEvent.ts"

// The principal's own runs, whichever agent and process they belong to.

export type { LookupError, Named }

type Services = AgentStore | CurrentPrincipal

/** How often the store is asked about a run that works in another process. */
const pollInterval = "250 millis"

/**
 * Where a run stands, and what it has done so far.
 *
 * ```ts
 * const { status, text, approvals, steps } = yield* Runs.get(runId)
 * ```
 */
export const get = (runId: string): Effect.Effect<RunWithSteps, LookupError, Services> =>
  Effect.flatMap(briefRun(runId), withStoredSteps)

/** Stops a running or paused run and withdraws its approvals. A write that has committed stays. */
export const cancel: (runId: string) => Effect.Effect<RunWithSteps, LookupError, Services> = Effect.fnUntraced(
  function* (runId) {
    const { runs, local } = yield* AgentStore
    // The store is not asked first: the work may hold its only connection.
    const active = local.active.get(runId)
    if (active && Equal.equals(active.owner, yield* currentOwner)) yield* active.cancel
    return yield* withStoredSteps(toRun(yield* runs.cancel(runId)))
  }
)

/**
 * A run's events after the id `after`: those stored, then the live ones, until it ends, pauses or loses its worker.
 *
 * ```ts
 * yield* Stream.runForEach(Runs.events(runId), (event) => Console.log(event))
 * ```
 */
export const events = (runId: string, after: number = 0): Stream.Stream<RunEvent, LookupError, Services> =>
  Stream.unwrap(
    Effect.gen(function* () {
      const store = yield* AgentStore
      const { runs, local } = store
      while (true) {
        const run = yield* runs.get(runId)
        const active = local.active.get(runId)
        const stored =
          after < Math.max(run.lastEventId, active?.after ?? 0) ? yield* storedEvents(store, runId, after) : []
        if (active) {
          const live = Stream.filter(active.feed.read(), ({ id }) => id > after)
          return Stream.concat(Stream.fromArray(stored.filter(({ id }) => id <= active.after)), live)
        }
        const closing = run.status === "cancelled" && after <= run.lastEventId ? [closingEvent(run, toRun(run))] : []
        if (run.status !== "running" || run.leaseUntil <= (yield* Clock.currentTimeMillis))
          return Stream.fromArray([...stored, ...closing])
        if (stored.length > 0) return Stream.concat(Stream.fromArray(stored), events(runId, stored.at(-1)!.id))
        yield* Effect.sleep(pollInterval)
      }
    })
  )

/**
 * Starts a run once for an idempotency key. For 24 hours, the same prompt with the same key gets the first answer
 * again, and another prompt gets `Conflict`.
 *
 * ```ts
 * Support.handle("Cancel my last order").pipe(Runs.withKey(requestId))
 * ```
 */
export const withKey =
  (key: string | undefined) =>
  <A, E, R>(start: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.provideService(start, CurrentIdentity, key === undefined ? undefined : { key })

/** The principal's run of this name, for a protocol whose clients name their prompts. */
export const named = (...name: ReadonlyArray<string>): Effect.Effect<Named, NotPermitted, CurrentPrincipal> =>
  identify(name)
