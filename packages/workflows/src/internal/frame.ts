import { createHash } from "node:crypto"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Semaphore from "effect/Semaphore"
import type { Arguments } from "effect-spec-agents"
import type { StoreError } from "effect-spec-agents/agent"
import type { WorkflowBudget } from "../WorkflowBudget.ts"
import type { Entry } from "./records.ts"

export type AnswerReader = Arguments.Arguments<{ readonly answer: unknown }>

/** One pass through a workflow's code, from its top until it ends or every branch waits. */
export interface Pass {
  readonly executionId: string
  readonly entries: Map<string, Entry>
  /** How often each call has been met. */
  readonly seen: Map<string, number>
  /** Stores an entry. If it cannot, the pass is over. */
  readonly put: (entry: Entry) => Effect.Effect<void>
  /** Ends the pass, to be tried again. The workflow's code never sees the error. */
  readonly abort: (error: StoreError) => Effect.Effect<never>
  /** Asks to be woken at this time. */
  readonly wakeAt: (time: number) => void
  /** Only in a rehearsal, which replays what is stored and does nothing new. It hears of each open question. */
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

/** The workflow's own fiber, or one of `parallel`. `busy` counts its calls under way, should the code fork its own. */
export interface Branch {
  busy: number
  readonly idle: Latch.Latch
  isParked: boolean
}

/** Where in a pass some code runs. */
export class Frame extends Context.Service<
  Frame,
  {
    readonly pass: Pass
    readonly path: ReadonlyArray<string | number>
    readonly parentId?: string
    /** Outermost first. */
    readonly allowances: ReadonlyArray<Allowance>
    readonly branch: Branch
  }
>()("effect-spec-agents/WorkflowFrame") {}

export const makeBranch = (): Branch => ({ busy: 0, idle: Latch.makeUnsafe(true), isParked: false })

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

/**
 * A call's entry: the stored one, or a new one. Its id comes from where the call is and what it asks, never from when.
 * Calls that are alike in both are numbered, and it does not matter which of them gets which number.
 */
export const entryOf = (
  { pass, path, parentId, allowances }: Frame["Service"],
  kind: Entry["kind"],
  name: string,
  content?: unknown
): Effect.Effect<Entry> =>
  Effect.map(Clock.currentTimeMillis, (startedAt) => {
    const call = createHash("sha256")
      .update(JSON.stringify([path, kind, name, content]))
      .digest("hex")
      .slice(0, 24)
    const nth = (pass.seen.get(call) ?? 0) + 1
    pass.seen.set(call, nth)
    const [id, within] = [`${call}-${nth}`, allowances.map(({ id }) => id)]
    return (
      pass.entries.get(id) ?? { id, kind, name, ...(parentId && { parentId }), within, status: "running", startedAt }
    )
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

/** One of a workflow's calls. Its branch does not stop while it works. */
export const call = <A, E, R>(
  work: (frame: Frame["Service"]) => Effect.Effect<A | typeof parked, E, R>
): Effect.Effect<A, E, R | Frame> =>
  Frame.use((frame) => {
    const { branch } = frame
    return Effect.acquireUseRelease(
      Effect.sync(() => branch.busy++ === 0 && branch.idle.closeUnsafe()),
      () => work(frame),
      () => Effect.sync(() => --branch.busy === 0 && branch.idle.openUnsafe())
    ).pipe(Effect.flatMap((value) => (value === parked ? park(branch) : Effect.succeed(value))))
  })
