import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { RunEvent } from "../../RunEvent.ts"

/** The events of a run while it works in this process. Each reader goes at its own pace and holds nobody up. */
export interface Feed {
  readonly publish: (event: RunEvent) => void
  readonly close: () => void
  /** From the first event until the feed is closed. */
  readonly read: () => Stream.Stream<RunEvent>
}

/** Readers share the events, and one that has fallen behind copies no more than this many. */
const largestBatch = 256

export const makeFeed = (): Feed => {
  const events: Array<RunEvent> = []
  const changed = Latch.makeUnsafe(true)
  let closed = false

  const from = (index: number): Effect.Effect<readonly [ReadonlyArray<RunEvent>, Option.Option<number>]> =>
    Effect.suspend(() => {
      const end = Math.min(events.length, index + largestBatch)
      if (index < end) return Effect.succeed([events.slice(index, end), Option.some(end)])
      if (closed) return Effect.succeed([[], Option.none()])
      changed.closeUnsafe()
      return Effect.andThen(changed.await, from(index))
    })

  // Opening the latch runs its waiters at once, and a reader must not run in the middle of the worker's step.
  let waking = false
  const wake = () => {
    if (waking || changed.isOpen()) return
    waking = true
    queueMicrotask(() => {
      waking = false
      changed.openUnsafe()
    })
  }

  return {
    publish: (event) => {
      events.push(event)
      wake()
    },
    close: () => {
      closed = true
      wake()
    },
    read: () => Stream.paginate(0, from)
  }
}
