import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Latch from "effect/Latch"
import { type Branch, isStalled, lineOf, placeOfForks, type Position } from "./branch.ts"
import { makeEndOrder } from "./endOrder.ts"
import { type Entry, isOpen } from "./records.ts"

/**
 * Holds one pass of a workflow's code to the entries that earlier passes stored. Until the code has met them all, it is
 * only given stored outcomes. If it cannot meet them, it has changed, and the pass ends with nothing done.
 */
export interface Replay {
  /** The stored entry that a call stands for, or else `fresh`, which is the call's own. */
  readonly meet: (branch: Branch, position: Position, fresh: Entry & { readonly asks: string }) => Effect.Effect<Entry>
  /** Waits until the code may go on with an open entry, or else do something new. */
  readonly catchUp: (branch: Branch, entry?: Entry) => Effect.Effect<void>
  /** Tells that a branch's own fiber goes on, so its forks are over. */
  readonly join: (branch: Branch) => Effect.Effect<void>
  /** Tells that a branch has ended. */
  readonly leave: (branch: Branch) => Effect.Effect<void>
  /** Tells that a step's work runs again, so the calls that it made are to be met too. */
  readonly enter: (step: Entry) => void
  /** Tells that the code which made these entries is rightly left out. */
  readonly skip: (isLeftOut: (entry: Entry) => boolean) => Effect.Effect<void>
  /** Never ends, unless the code can meet no more of the entries. Then it says what is missing. */
  readonly stall: (root: Branch) => Effect.Effect<string>
  /** For code that has parked: whether some of it only stood aside. Then it runs again, unless something is missing. */
  readonly stoodAside: () => { readonly problem: string | undefined } | undefined
}

export const nameOf = ({ kind, name, id }: Entry): string =>
  // A question's text is its owner's, and this goes to the log too.
  kind === "human" ? `the question ${id}` : `the ${kind} "${name}" (${id})`

const tick = 100
const slack = 1000
const longestGuess = 60_000

/**
 * Release 0.1 stored no places, nor which calls a step made itself. An entry that began while an earlier step ran is
 * `doubtful`: it may be that step's own, which no replay meets, or belong to a branch beside it.
 */
const unplacedOf = (entries: ReadonlyArray<Entry>) => {
  let busyUntil = -Infinity
  const [unplaced, doubtful]: [Array<Entry>, Array<Entry>] = [[], []]
  // Where work was cut off, an agent with no entry may only have been waiting for its turn.
  const wasCutOff = entries.some(({ status }) => status === "running")
  for (const entry of entries) {
    const { place, kind, startedAt, endedAt = -Infinity } = entry
    if (place !== undefined) continue
    if (startedAt >= busyUntil) unplaced.push(entry)
    else if (kind !== "agent" || !wasCutOff) doubtful.push(entry)
    if (kind === "step") busyUntil = Math.max(busyUntil, endedAt)
  }
  return { unplaced, doubtful }
}

interface Options {
  readonly createdAt: number
  readonly passBegan: number
  /** Whether this very code has just met all the entries, so that nothing need wait. */
  readonly isChecked: boolean
}

export const makeReplay = (
  entries: ReadonlyArray<Entry>,
  { createdAt, passBegan, isChecked }: Options,
  block: (problem: string) => Effect.Effect<never>
): Replay => {
  const stored = new Map(entries.map((entry, index) => [entry.id, { entry, index }]))
  const indexOf = ({ id }: Entry) => stored.get(id)!.index
  const placed = entries.filter(({ place }) => place !== undefined)
  const byPlace = Arr.groupBy(placed, ({ place }) => place!)
  const unmet = new Set(placed.filter(({ stepId }) => stepId === undefined))
  const { unplaced, doubtful } = unplacedOf(entries)
  const met = new Set<Entry>()
  /** The doubtful entries that have held up a new call. */
  const suspects = new Set<Entry>()
  /** The entries taken for reworded, by the branch that has yet to bear that out. */
  const guesses = new Map<Branch, Entry>()
  /** What those entries asked, and what the calls with no entry of their own ask. No wording may be in both. */
  const [oldWordings, newWordings] = [new Map<string | undefined, Entry>(), new Set<string | undefined>()]
  const [progress, isWaitedFor] = [Latch.makeUnsafe(), Latch.makeUnsafe()]
  const inEndOrder = makeEndOrder()
  let [waiting, hasForked, mustStandAside, hasStoodAside] = [0, false, false, false]

  const drop = (gone: Iterable<Entry>) =>
    Effect.suspend(() => {
      for (const entry of gone) {
        met.add(entry)
        unmet.delete(entry)
      }
      while (unplaced.length > 0 && met.has(unplaced.at(-1)!)) unplaced.pop()
      return unmet.size === 0 ? Effect.asVoid(progress.release) : Effect.void
    })

  /**
   * A finished agent or a phase is the same call in new words if the code asks for one of its kind in its place. That is
   * a guess until the branch meets a later entry or ends, since a call that was put in before it looks the same.
   */
  const rewordedAs = ({ kind, name }: Entry, { place, isForked }: Position) =>
    byPlace[place]?.find(
      (entry) =>
        !isForked &&
        unmet.has(entry) &&
        entry.kind === kind &&
        (kind === "phase" || (kind === "agent" && entry.name === name && !isOpen(entry)))
    )

  const meet: Replay["meet"] = Effect.fnUntraced(function* (branch, position, fresh) {
    hasForked ||= position.isForked
    const own = stored.get(fresh.id)?.entry
    const isOwn = own !== undefined && oldWordings.get(own.asks) !== own
    const entry = isOwn ? own : rewordedAs(fresh, position)
    if (isOwn) {
      for (const above of lineOf(branch)) guesses.delete(above)
    } else {
      newWordings.add(fresh.asks)
      if (entry) {
        guesses.set(branch, entry)
        oldWordings.set(entry.asks, entry)
      }
      const moved = entry && newWordings.has(entry.asks) ? entry : oldWordings.get(fresh.asks)
      if (moved) return yield* block(`it has ${nameOf(moved)} in another place`)
    }
    if (!entry) return hasForked ? { ...fresh, reachedAfter: fresh.startedAt - passBegan } : fresh

    if (!position.isForked) {
      const isLate = entry.place !== undefined && indexOf(entry) < branch.reached
      if (isLate) return yield* block(`it comes to ${nameOf(entry)} after ${nameOf(entries[branch.reached]!)}`)
      branch.reached = Math.max(branch.reached, indexOf(entry))
    }
    const holdsCalls = entry.kind === "phase" || entry.kind === "subworkflow"
    if (!holdsCalls) branch.passedAt = Math.max(branch.passedAt, entry.endedAt ?? Infinity)
    yield* drop([entry])
    if (position.isForked) yield* inEndOrder(entry.endedAt ?? Infinity)
    return entry
  })

  /** Whether a new call may be a doubtful entry in other words. */
  const mayRepeat = ({ passedAt }: Branch, call: Entry | undefined) => {
    const twin = doubtful.find((entry) => !met.has(entry) && entry.kind === call?.kind && entry.startedAt >= passedAt)
    if (twin) suspects.add(twin)
    return twin !== undefined
  }

  const catchUp: Replay["catchUp"] = (branch, entry) => {
    const isStored = entry !== undefined && stored.has(entry.id)
    // An entry with no place may have been left behind by a race or by an edit, so it holds up only a new call that
    // might be the same one in other words.
    const isCaughtUp = () =>
      isChecked ||
      (unmet.size + guesses.size === 0 &&
        (isStored ||
          ((unplaced.length === 0 || indexOf(unplaced.at(-1)!) < branch.reached) && !mayRepeat(branch, entry))))
    const hold = (change: number) =>
      Effect.sync(() => {
        branch.held += change
        return (waiting += change) > 0 ? isWaitedFor.openUnsafe() : isWaitedFor.closeUnsafe()
      })
    const wait = Effect.gen(function* () {
      const isOwnFiber = !branch.isForked && (yield* Effect.fiber) === branch.fiber
      while (!isCaughtUp()) {
        if (mustStandAside && isOwnFiber && !lineOf(branch).some((above) => guesses.has(above))) {
          hasStoodAside = branch.isParked = true
          return yield* Effect.interrupt
        }
        yield* progress.await
      }
    })
    return Effect.acquireUseRelease(
      hold(1),
      () => wait,
      () => hold(-1)
    ).pipe(Effect.when(Effect.sync(() => !isCaughtUp())), Effect.asVoid)
  }

  const join: Replay["join"] = (branch) => {
    if (branch.isForked || branch.forks.size === 0) return Effect.void
    const left = (byPlace[placeOfForks(branch)] ?? []).filter((entry) => unmet.has(entry))
    const exits = Array.from(branch.forks, (fiber) => fiber.pollUnsafe())
    branch.forks.clear()
    // A failure or the end of a race cuts the other forks off, and may do so earlier in a replay.
    return left.some(isOpen) || exits.some((exit) => exit && Exit.isFailure(exit)) ? drop(left) : Effect.void
  }

  const missing = (): Entry | undefined =>
    entries.find((entry) => unmet.has(entry)) ??
    [...guesses.values()][0] ??
    unplaced.at(-1) ??
    [...suspects].find((entry) => !met.has(entry))

  /** Nothing tells whether a fiber that the code forked is still on its way, so it gets as long as it took before. */
  const patienceFor = ({ place, reachedAfter, startedAt }: Entry) => {
    const took = place === undefined && hasForked ? Math.min(startedAt - createdAt, longestGuess) : reachedAfter
    return took === undefined ? tick : took + slack
  }

  const problemOf = (entry: Entry) => `it does not come to ${nameOf(entry)} as it did before`

  const stall: Replay["stall"] = Effect.fnUntraced(function* (root) {
    let since = { time: 0, met: -1, isStuck: false }
    while (true) {
      yield* Effect.andThen(isWaitedFor.await, Effect.sleep(tick))
      const [now, entry, isStuck] = [yield* Clock.currentTimeMillis, missing(), isStalled(root)]
      if (!entry || since.met !== met.size || since.isStuck !== isStuck) since = { time: now, met: met.size, isStuck }
      else if (isStuck && now - since.time >= patienceFor(entry)) return problemOf(entry)
      else if (!isStuck && now - since.time >= slack) {
        // A branch that waits may hold a lock of the code's own, which another needs in order to come to its entries.
        mustStandAside = true
        yield* progress.release
      }
    }
  })

  return {
    meet,
    catchUp,
    join,
    stall,
    stoodAside: () => {
      const entry = missing()
      return hasStoodAside ? { problem: entry && problemOf(entry) } : undefined
    },
    leave: (branch) => {
      const { parent, reached, passedAt } = branch
      if (parent) {
        parent.reached = Math.max(parent.reached, reached)
        parent.passedAt = Math.max(parent.passedAt, passedAt)
      }
      guesses.delete(branch)
      return Effect.andThen(join(branch), drop([]))
    },
    enter: ({ id }) => {
      if (stored.has(id)) for (const entry of placed) if (entry.stepId === id) unmet.add(entry)
    },
    skip: (isLeftOut) => drop([...unmet, ...unplaced, ...doubtful].filter(isLeftOut))
  }
}
