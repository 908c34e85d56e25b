import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"

/**
 * Lets the fibers that wait here go on one at a time, by when their calls first ended. So a replayed race has the same
 * winner, and a lock is taken in the same order.
 */
export const makeEndOrder = (): ((endedAt: number) => Effect.Effect<void>) => {
  /** The latest first. */
  const queue: Array<{ readonly endedAt: number; readonly turn: Deferred.Deferred<void> }> = []
  // The fiber before has come to its next call, and those beside it to their first, by the time that one is chosen.
  const callNext = Semaphore.makeUnsafe(1).withPermit(
    Effect.flatMap(Effect.yieldNow, () => Deferred.succeed(queue.pop()!.turn, undefined))
  )
  return Effect.fnUntraced(function* (endedAt) {
    const turn = yield* Deferred.make<void>()
    queue.splice(queue.findLastIndex((other) => other.endedAt > endedAt) + 1, 0, { endedAt, turn })
    yield* Effect.forkDetach(callNext)
    yield* Deferred.await(turn)
  }, Effect.uninterruptible)
}
