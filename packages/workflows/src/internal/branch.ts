import type { Fiber } from "effect/Fiber"
import * as Latch from "effect/Latch"

/** Where in a workflow's code a call is made, counted in calls from the top. */
export interface Position {
  readonly place: string
  /**
   * Whether the code makes the call on a fiber that it forked itself, as `Effect.all` and `Effect.timeout` do. Such calls
   * come in no fixed order, so all those between two of a branch's own share one place.
   */
  readonly isForked: boolean
}

/** Code that runs on a fiber of ours: the workflow's own, one of `parallel`, or that of a phase, subworkflow or step. */
export interface Branch extends Position {
  readonly parent: Branch | undefined
  /** Those that have not ended. */
  readonly children: Set<Branch>
  fiber?: Fiber<unknown, unknown>
  /** How many calls its own fiber has made. */
  calls: number
  /** The other fibers that have made calls since the last of those. */
  readonly forks: Set<Fiber<unknown, unknown>>
  /** The index of the latest stored entry that its own calls, or those before it, have met. */
  reached: number
  /** When the latest of the calls that it has met ended. Its next call began no earlier. */
  passedAt: number
  /** Its calls under way. */
  busy: number
  /** Those of them that wait for the replay to catch up. */
  held: number
  readonly idle: Latch.Latch
  isParked: boolean
}

export const makeBranch = ({ place, isForked }: Position, parent?: Branch): Branch => ({
  place,
  isForked,
  parent,
  children: new Set(),
  calls: 0,
  forks: isForked && parent ? parent.forks : new Set(),
  reached: parent?.reached ?? -1,
  passedAt: parent?.passedAt ?? -Infinity,
  busy: 0,
  held: 0,
  idle: Latch.makeUnsafe(true),
  isParked: false
})

/** A branch and those that it lies in. */
export const lineOf = (branch: Branch): ReadonlyArray<Branch> => [
  branch,
  ...(branch.parent ? lineOf(branch.parent) : [])
]

/** The place that a branch's forks share until its own next call. */
export const placeOfForks = ({ place, isForked, calls }: Branch): string => (isForked ? place : `${place}/${calls}~`)

/** The position of one of the branches of `parallel`. */
export const nthOf = ({ place, isForked }: Position, at: number): Position => ({
  place: isForked ? place : `${place}.${at}`,
  isForked
})

/** Whether all the code that we run of a branch waits for the replay to catch up. */
export const isStalled = ({ children, held, busy }: Branch): boolean =>
  children.size > 0 ? [...children].every(isStalled) : held > 0 && held >= busy
