import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import { Refusal } from "effect-spec-agents"
import { outcomeUnknown } from "#kernel"

type Answer = Effect.Effect<Schema.JsonObject, Refusal.Refusal>

/** Makes a call once for its key, and gives a repeat the first answer. */
export type Once = (key: string, call: Answer) => Answer

const [lifetime, capacity] = [Duration.toMillis("24 hours"), 10_000]

const brokenOff = Refusal.fromError(outcomeUnknown("This call was made before, and broken off."))

/** Keys in this process's memory, for callers whose keys no store keeps. */
export const makeOnce = (): Once => {
  // The oldest comes first.
  const kept = new Map<string, { readonly until: number; readonly answer: Answer }>()

  const makeRoom = (now: number) => {
    for (const [key, { until }] of kept) {
      if (until > now && kept.size < capacity) return
      kept.delete(key)
    }
  }

  return (key, call) =>
    Effect.uninterruptibleMask(
      Effect.fnUntraced(function* (restore) {
        const now = yield* Clock.currentTimeMillis
        makeRoom(now)
        const earlier = kept.get(key)
        if (earlier) return yield* restore(earlier.answer)
        const answer = Deferred.makeUnsafe<Schema.JsonObject, Refusal.Refusal>()
        kept.set(key, { until: now + lifetime, answer: Deferred.await(answer) })
        const exit = yield* Effect.exit(restore(call))
        // A call that was refused has changed nothing, so it may be tried again.
        if (Option.exists(Exit.findErrorOption(exit), ({ error }) => error.code !== "outcome_unknown")) kept.delete(key)
        yield* Deferred.done(answer, Exit.hasInterrupts(exit) ? Exit.fail(brokenOff) : exit)
        return yield* exit
      })
    )
}
