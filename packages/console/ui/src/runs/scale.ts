import type { Span } from "./spans.ts"

export interface Scale {
  /** The time in which anything worked. */
  readonly length: number
  /** From the first start to the last end. */
  readonly total: number
  readonly at: (time: number) => number
}

const leavesOf = (spans: ReadonlyArray<Span>): ReadonlyArray<Span> =>
  spans.flatMap((span) => {
    const inner = span.parts ?? span.children
    return inner?.length ? leavesOf(inner) : [span]
  })

export const isWait = ({ kind }: Span): boolean => kind === "wait" || kind === "retry"

/** How much of the time up to an instant these spans cover. They are in the order of their starts. */
const coverOf = (spans: ReadonlyArray<Span>) => {
  const merged: Array<[from: number, to: number]> = []
  for (const { startedAt, endedAt } of spans) {
    const last = merged.at(-1)
    if (last && startedAt <= last[1]) last[1] = Math.max(last[1], endedAt)
    else merged.push([startedAt, endedAt])
  }
  return (time: number) => merged.reduce((sum, [from, to]) => sum + Math.max(0, Math.min(time, to) - from), 0)
}

/** Places a time between 0 and 1. Waits for people take at most a fifth of the rest's width, or they would be all there is to see. */
export const scaleOf = (spans: ReadonlyArray<Span>): Scale => {
  const leaves = leavesOf(spans).toSorted((a, b) => a.startedAt - b.startedAt)
  const start = leaves[0]?.startedAt ?? 0
  const end = leaves.reduce((time, span) => Math.max(time, span.endedAt), start)
  const busyBy = coverOf(leaves.filter(({ kind }) => kind !== "wait"))
  const busy = busyBy(end)
  const shrink = Math.min(1, (busy || Infinity) / 5 / (end - start - busy || 1))
  const drawn = (time: number) => busyBy(time) * (1 - shrink) + (time - start) * shrink
  return {
    length: coverOf(leaves.filter((span) => !isWait(span)))(end),
    total: end - start,
    at: (time) => Math.min(1, Math.max(0, drawn(time) / (drawn(end) || 1)))
  }
}
