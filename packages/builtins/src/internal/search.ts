import { Worker } from "node:worker_threads"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import { ToolError } from "effect-spec-agents/tools"

export interface Found {
  readonly total: number
  readonly matches: ReadonlyArray<{ readonly index: number; readonly groups: ReadonlyArray<string | undefined> }>
}

// Nothing can interrupt a backtracking pattern on this thread. The text and the pattern go over as data.
const program = `
const { parentPort, workerData: { text, pattern, most, longest } } = require("node:worker_threads")
const found = { total: 0, matches: [] }
for (const match of text.matchAll(pattern)) {
  if (found.total++ < most) found.matches.push({ index: match.index, groups: match.map((it) => it?.slice(0, longest)) })
}
parentPort.postMessage(found)
`

const threads = Semaphore.makeUnsafe(2)

const tooCostly = (what: string) =>
  new ToolError({ code: "pattern_too_costly", message: `The search ${what}. Simplify the pattern, or send less text.` })

/** Counts the matches of a global pattern and gives the first ones, from a thread that is ended when time is up. */
export const search = (
  job: { readonly text: string; readonly pattern: RegExp; readonly most: number; readonly longest: number },
  timeout: Duration.Duration
): Effect.Effect<Found, ToolError> =>
  Effect.acquireUseRelease(
    Effect.sync(() => new Worker(program, { eval: true, workerData: job, execArgv: [], env: {} })),
    (worker) =>
      Effect.callback<Found, ToolError>((resume) => {
        worker.once("message", (found) => resume(Effect.succeed(found)))
        worker.once("error", () => resume(Effect.fail(tooCostly("ran out of room"))))
      }).pipe(
        Effect.timeoutOrElse({
          duration: timeout,
          orElse: () => Effect.fail(tooCostly(`was stopped after ${Duration.format(timeout)}`))
        })
      ),
    (worker) => Effect.promise(() => worker.on("error", () => {}).terminate())
  ).pipe(threads.withPermit)
