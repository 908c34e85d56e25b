import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { WorkflowFailed } from "../Errors.ts"
import { type Allowance, Frame, makeBranch, parked } from "./frame.ts"
import { type Declared, describe } from "./outcome.ts"
import { type Entry, isOpen } from "./records.ts"

/** Runs code as a branch of its own, until it ends or parks. */
export const asBranch = <A, E, R>(
  code: Effect.Effect<A, E, R>,
  frame: Omit<Frame["Service"], "branch">
): Effect.Effect<Exit.Exit<A, E> | typeof parked, never, Exclude<R, Frame>> =>
  Effect.suspend(() => {
    const branch = makeBranch()
    return Effect.acquireUseRelease(
      Effect.forkChild(Effect.interruptible(Effect.provideService(code, Frame, { ...frame, branch }))),
      Fiber.await,
      Fiber.interrupt
    ).pipe(
      Effect.map((exit) =>
        branch.isParked && Exit.isFailure(exit) && Cause.hasInterruptsOnly(exit.cause) ? parked : exit
      )
    )
  })

/** Holds a branch to its wall time, whether it works or waits. */
export const inTime = <A, R>(
  branch: Effect.Effect<A, never, R>,
  { pass }: Pick<Frame["Service"], "pass">,
  { deadline, workflow }: Allowance
): Effect.Effect<A | Exit.Exit<never, WorkflowFailed>, never, R> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) => {
    if (deadline === Infinity) return branch
    const message = `The workflow "${workflow}" ran out of its wallTime. Raise that in its budget.`
    const late = Effect.succeed(Exit.fail(new WorkflowFailed({ code: "timed_out", message })))
    if (deadline <= now) return late
    return Effect.timeoutOrElse(branch, { duration: deadline - now, orElse: () => late }).pipe(
      Effect.tap((outcome) => Effect.sync(() => outcome === parked && pass.wakeAt(deadline)))
    )
  })

/** Keeps the entry of a phase or a subworkflow up to date while its code runs. */
export const tracked: <A, E, R>(
  frame: Frame["Service"],
  entry: Entry,
  branch: Effect.Effect<Exit.Exit<A, E> | typeof parked, never, R>,
  declared?: Declared
) => Effect.Effect<A | typeof parked, E, R> = Effect.fnUntraced(function* ({ pass }, entry, branch, declared) {
  // One that has ended is only replayed, and keeps its times.
  const put = isOpen(entry) ? pass.put : () => Effect.void
  yield* put({ ...entry, status: "running" })
  const outcome = yield* branch
  if (outcome === parked) return yield* Effect.as(put({ ...entry, status: "waiting" }), parked)
  const endedAt = yield* Clock.currentTimeMillis
  yield* put(
    Exit.isSuccess(outcome)
      ? { ...entry, status: "completed", endedAt }
      : { ...entry, status: "failed", endedAt, error: describe(outcome.cause, declared) }
  )
  return yield* outcome
})
