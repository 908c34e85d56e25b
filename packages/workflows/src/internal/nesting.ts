import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { WorkflowFailed } from "../Errors.ts"
import { makeBranch } from "./branch.ts"
import { type Allowance, Frame, parked, type Pass, type Site } from "./frame.ts"
import { type Declared, describe } from "./outcome.ts"
import { type Entry, isOpen } from "./records.ts"

// What runs code inside a call: a branch of `parallel`, a phase, a subworkflow or a step's work.

/** Runs code as a branch of its own, until it ends or parks. */
export const asBranch = <A, E, R>(
  code: Effect.Effect<A, E, R>,
  { position, branch: parent, ...frame }: Site
): Effect.Effect<Exit.Exit<A, E> | typeof parked, never, Exclude<R, Frame>> =>
  Effect.suspend(() => {
    const branch = makeBranch(position, parent)
    const own = Effect.withFiber((fiber) => {
      branch.fiber = fiber
      return Effect.provideService(code, Frame, { ...frame, branch })
    })
    return Effect.acquireUseRelease(
      Effect.tap(Effect.forkChild(Effect.interruptible(own)), () => Effect.sync(() => parent.children.add(branch))),
      Fiber.await,
      (fiber) =>
        Effect.flatMap(Fiber.interrupt(fiber), () => {
          parent.children.delete(branch)
          return frame.pass.replay.leave(branch)
        })
    ).pipe(
      Effect.map((exit) =>
        branch.isParked && Exit.isFailure(exit) && Cause.hasInterruptsOnly(exit.cause) ? parked : exit
      )
    )
  })

/** Says so if a workflow's code is older than the revision that began what is stored, as after a rollback. */
export const olderThan = (
  code: { readonly name: string; readonly revision: number },
  began: number
): string | undefined =>
  code.revision < began ? `"${code.name}" is at revision ${code.revision}, and it began under ${began}` : undefined

/** Lets the replay go on without what a workflow or subworkflow did before its time ran out. */
export const giveUp = ({ replay }: Pass, id: string): Effect.Effect<void> =>
  Effect.suspend(() => replay.skip(({ within }) => within.includes(id)))

/** Holds a branch to its wall time, whether it works or waits. */
export const inTime = <A, R>(
  branch: Effect.Effect<A, never, R>,
  pass: Pass,
  { id, deadline, workflow }: Allowance
): Effect.Effect<A | Exit.Exit<never, WorkflowFailed>, never, R> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) => {
    if (deadline === Infinity) return branch
    const message = `The workflow "${workflow}" ran out of its wallTime. Raise that in its budget.`
    const late = Effect.as(giveUp(pass, id), Exit.fail(new WorkflowFailed({ code: "timed_out", message })))
    if (deadline <= now) return late
    return Effect.timeoutOrElse(branch, { duration: deadline - now, orElse: () => late }).pipe(
      Effect.tap((outcome) => Effect.sync(() => outcome === parked && pass.wakeAt(deadline)))
    )
  })

/** Keeps the entry of a phase or a subworkflow up to date while its code runs. */
export const tracked: <A, E, R>(
  site: Site,
  entry: Entry,
  code: Effect.Effect<Exit.Exit<A, E> | typeof parked, never, R>,
  declared?: Declared
) => Effect.Effect<A | typeof parked, E, R> = Effect.fnUntraced(function* (site, entry, code, declared) {
  // One that has ended is only replayed, and keeps its times.
  if (!isOpen(entry)) {
    const outcome = yield* code
    return outcome === parked ? parked : yield* outcome
  }
  const { put, replay, entries } = site.pass
  const catchUp = replay.catchUp(site.branch, entry)
  // The replay of one that is stored lies inside it.
  if (!entries.has(entry.id)) yield* catchUp
  yield* put({ ...entry, status: "running" })
  const outcome = yield* code
  if (outcome === parked) return yield* Effect.as(put({ ...entry, status: "waiting" }), parked)
  yield* catchUp
  const endedAt = yield* Clock.currentTimeMillis
  yield* put(
    Exit.isSuccess(outcome)
      ? { ...entry, status: "completed", endedAt }
      : { ...entry, status: "failed", endedAt, error: describe(outcome.cause, declared) }
  )
  return yield* outcome
})
