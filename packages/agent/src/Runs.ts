import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { CurrentPrincipal, NotFound, NotPermitted } from "effect-spec-agents"
import { AgentStore } from "./AgentStore.ts"
import { toRun } from "./internal/views.ts"
import type { RunRecord } from "./Records.ts"
import type { StoreError } from "./Repositories.ts"
import type { Run } from "./Run.ts"
import type { RunEvent } from "./RunEvent.ts"

// The principal's own runs, whichever agent and process they belong to.

export type LookupError = NotFound | NotPermitted | StoreError
type Services = AgentStore | CurrentPrincipal

/** How often the store is asked about a run that works in another process. */
const pollInterval = "250 millis"

const view = Effect.fnUntraced(function* (record: RunRecord) {
  const approvals = record.status === "awaiting_approval" ? yield* (yield* AgentStore).approvals.ofRun(record.id) : []
  return toRun(record, approvals, yield* Clock.currentTimeMillis)
})

export const get = (runId: string): Effect.Effect<Run, LookupError, Services> =>
  AgentStore.use(({ runs }) => Effect.flatMap(runs.get(runId), view))

/** Stops a running or paused run and withdraws its approvals. A write that has committed stays. */
export const cancel: (runId: string) => Effect.Effect<Run, LookupError, Services> = Effect.fnUntraced(
  function* (runId) {
    const { runs, local } = yield* AgentStore
    // This also shows that the run is the principal's.
    yield* runs.get(runId)
    yield* local.active.get(runId)?.cancel ?? Effect.void
    return yield* view(yield* runs.cancel(runId))
  }
)

/** A run's events after the id `after`: those stored, then the live ones, until it ends, pauses or loses its worker. */
export const events = (runId: string, after: number = 0): Stream.Stream<RunEvent, LookupError, Services> =>
  Stream.unwrap(
    Effect.gen(function* () {
      const { runs, local } = yield* AgentStore
      let last = after
      while (true) {
        const run = yield* runs.get(runId)
        const active = local.active.get(runId)
        const stored = last < Math.max(run.lastEventId, active?.after ?? 0) ? yield* runs.events(runId, last) : []
        if (active) {
          const live = Stream.filter(active.feed.events, ({ id }) => id > after)
          return Stream.concat(Stream.fromArray(stored.filter(({ id }) => id <= active.after)), live)
        }
        // Anyone may cancel a run, so that event is not the worker's to store.
        const closing: ReadonlyArray<RunEvent> =
          run.status === "cancelled" && last <= run.lastEventId
            ? [{ id: run.lastEventId + 1, type: "run_finished", run: toRun(run) }]
            : []
        if (run.status !== "running" || run.leaseUntil <= (yield* Clock.currentTimeMillis))
          return Stream.fromArray([...stored, ...closing])
        last = stored.at(-1)?.id ?? last
        if (stored.length > 0) return Stream.concat(Stream.fromArray(stored), events(runId, last))
        yield* Effect.sleep(pollInterval)
      }
    })
  )
