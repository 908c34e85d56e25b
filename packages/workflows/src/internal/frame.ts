import { createHash } from "node:crypto"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import type { StoreError } from "effect-spec-agents/agent"
import type { Label } from "#agent"
import type { Arguments } from "#kernel"
import type { WorkflowBudget } from "../WorkflowBudget.ts"
import { type Branch, placeOfForks, type Position } from "./branch.ts"
import type { Entry } from "./records.ts"
import type { Replay } from "./replay.ts"

export type AnswerReader = Arguments.Arguments<{ readonly answer: unknown }>

/** One pass through a workflow's code, from its top until it ends or every branch waits. */
export interface Pass {
  readonly executionId: string
  readonly entries: Map<string, Entry>
  /** Of the arguments and of every answer so far, any of which the code may put into a prompt. */
  label: Label
  readonly replay: Replay
  /** How often each call has been met. */
  readonly seen: Map<string, number>
  /** Stores an entry. If it cannot, the pass is over. */
  readonly put: (entry: Entry) => Effect.Effect<void>
  /** Ends the pass, to be tried again. The workflow's code never sees the error. */
  readonly abort: (error: StoreError) => Effect.Effect<never>
  /** Ends the pass, since the code does not fit what is stored. `problem` is a clause about the code. */
  readonly block: (problem: string) => Effect.Effect<never>
  /** Asks to be woken at this time. */
  readonly wakeAt: (time: number) => void
  /** Only in a pass that looks for a question, which does nothing new. It hears of each open one. */
  readonly onQuestion?: (id: string, reader: AnswerReader) => void
}

/** The budget of a workflow or a subworkflow, and what this pass knows to be used of it. */
export interface Allowance {
  readonly id: string
  readonly workflow: string
  readonly budget: WorkflowBudget
  readonly deadline: number
  readonly slots: Semaphore.Semaphore
  agents: number
}

/** Where in a pass some code runs. */
export class Frame extends Context.Service<
  Frame,
  {
    readonly pass: Pass
    readonly path: ReadonlyArray<string | number>
    readonly parentId?: string
    readonly stepId?: string
    /** Outermost first. */
    readonly allowances: ReadonlyArray<Allowance>
    readonly branch: Branch
  }
>()("effect-spec-agents/WorkflowFrame") {}

/** Where in a pass one call is made. */
export type Site = Frame["Service"] & { readonly position: Position }

export const makeAllowance = (
  { entries }: Pass,
  { name, budget }: { readonly name: string; readonly budget: WorkflowBudget },
  id: string,
  startedAt: number
): Allowance => ({
  id,
  workflow: name,
  budget,
  deadline: startedAt + Duration.toMillis(budget.wallTime),
  slots: Semaphore.makeUnsafe(budget.concurrency),
  agents: [...entries.values()].filter(({ runId, within }) => runId !== undefined && within.includes(id)).length
})

const digest = (parts: ReadonlyArray<unknown>) =>
  createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 24)

/**
 * A call's entry: the stored one, or a new one. Its id comes from where the call is and what it asks, never from when.
 * Calls that are alike in both are numbered. Steps' keys and runs' ids follow from it, so its recipe never changes.
 */
export const entryOf = (
  { pass, path, parentId, stepId, allowances, branch, position }: Site,
  kind: Entry["kind"],
  name: string,
  content?: unknown
): Effect.Effect<Entry> =>
  Effect.flatMap(Clock.currentTimeMillis, (startedAt) => {
    const call = digest([path, kind, name, content])
    const nth = (pass.seen.get(call) ?? 0) + 1
    pass.seen.set(call, nth)
    return pass.replay.meet(branch, position, {
      id: `${call}-${nth}`,
      kind,
      name,
      ...(parentId && { parentId }),
      ...(stepId && { stepId }),
      within: allowances.map(({ id }) => id),
      place: position.place,
      asks: digest([kind, name, content]),
      status: "running",
      startedAt
    })
  })

/** What a call gives when it cannot go on in this pass. */
export const parked: unique symbol = Symbol("parked")

/** Ends a branch for this pass, once the work beside it is done, so that nothing which is paid for is cut off. */
const park = Effect.fnUntraced(function* (branch: Branch) {
  do yield* Effect.andThen(branch.idle.await, Effect.yieldNow)
  while (branch.busy > 0)
  branch.isParked = true
  return yield* Effect.interrupt
})

const nextPosition: (frame: Frame["Service"]) => Effect.Effect<Position> = Effect.fnUntraced(function* ({
  pass,
  branch
}) {
  const fiber = yield* Effect.fiber
  if (branch.isForked || fiber !== branch.fiber) {
    branch.forks.add(fiber)
    return { place: placeOfForks(branch), isForked: true }
  }
  yield* pass.replay.join(branch)
  return { place: `${branch.place}/${branch.calls++}`, isForked: false }
})

/** One of a workflow's calls. Its branch does not stop while it works. */
export const call: <A, E, R>(
  work: (site: Site) => Effect.Effect<A | typeof parked, E, R>
) => Effect.Effect<A, E, R | Frame> = Effect.fnUntraced(function* (work) {
  const frame = yield* Frame
  const [{ branch }, position] = [frame, yield* nextPosition(frame)]
  const value = yield* Effect.acquireUseRelease(
    Effect.sync(() => branch.busy++ === 0 && branch.idle.closeUnsafe()),
    () => work({ ...frame, position }),
    () => Effect.sync(() => --branch.busy === 0 && branch.idle.openUnsafe())
  )
  return value === parked ? yield* park(branch) : value
})
