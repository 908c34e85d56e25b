import * as Effect from "effect/Effect"
import type * as Semaphore from "effect/Semaphore"
import { RunError } from "../../RunError.ts"
import type { Journal } from "./journal.ts"

const mostTries = 5
const triesInCompany = 2
const longestAlone = "30 seconds"

/** Being told that a crash broke a call off is no progress. */
const progressOf = ({ transcript, run }: Journal): number =>
  transcript.turns.flatMap(({ stored, calls }) => (stored.runId === run.id ? calls : [])).filter(({ result }) => result)
    .length - transcript.failures("outcome_unknown")

/**
 * Works on a run whose last worker died, and fails it once it has had too many such tries without a new tool result.
 * The runs that died with it look no different at first. So suspects go one at a time, and only the guilty one goes on
 * to lose its tries.
 */
export const afterCrash = <A, E, R>(
  journal: Journal,
  alone: Semaphore.Semaphore,
  work: Effect.Effect<A, E, R>
): Effect.Effect<A, E | RunError, R> => {
  const progress = progressOf(journal)
  const tries = journal.run.crashes?.progress === progress ? journal.run.crashes.tries : 0
  if (tries >= mostTries) {
    const message = `The run was resumed ${mostTries} times, and each time its process died before it got any further.`
    return Effect.fail(new RunError({ code: "crashed", message }))
  }
  const counted = Effect.andThen(journal.commit({ state: { crashes: { tries: tries + 1, progress } } }), work)
  if (tries < triesInCompany) return counted

  const cleared = Effect.sync(() => progressOf(journal) !== progress).pipe(
    Effect.delay("50 millis"),
    Effect.repeat({ until: (hasProgressed) => hasProgressed }),
    Effect.timeoutOption(longestAlone)
  )
  return Effect.scoped(
    Effect.gen(function* () {
      let holds = true
      const release = Effect.suspend(() => (holds ? ((holds = false), alone.release(1)) : Effect.void))
      yield* Effect.acquireRelease(alone.take(1), () => release, { interruptible: true })
      yield* Effect.forkScoped(Effect.andThen(cleared, release))
      return yield* counted
    })
  )
}
