import * as Num from "effect/Number"

/** How many of one case's trials were graded, and how many of those passed. */
export interface Tally {
  readonly passed: number
  readonly graded: number
}

export const mean = (values: ReadonlyArray<number>): number => Num.sumAll(values) / values.length

/** The smallest value that at least this share of the values do not exceed, or 0 if there are none. */
export const quantile = (values: ReadonlyArray<number>, share: number): number =>
  values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1] ?? 0

/** The chance that `k` of a case's graded trials, drawn without replacement, all passed. */
export const allPass = ({ passed, graded }: Tally, k: number): number =>
  passed < k ? 0 : Num.multiplyAll(Array.from({ length: k }, (_, drawn) => (passed - drawn) / (graded - drawn)))

const z = 1.959964

/**
 * The 95% interval of the mean of scores between 0 and 1, one for each case. Trials of a case tend to end alike, so
 * only cases count as observations. About two imagined cases at 0 and two at 1 keep a few like scores from looking
 * certain. Where every score is 0 or 1, this is the Agresti-Coull interval.
 */
export const interval = (scores: ReadonlyArray<number>): { readonly low: number; readonly high: number } => {
  const size = scores.length + z ** 2
  const centre = (Num.sumAll(scores) + z ** 2 / 2) / size
  const variance = (Num.sumAll(scores.map((score) => score ** 2)) + z ** 2 / 2) / size - centre ** 2
  const margin = z * Math.sqrt(variance / size)
  return { low: Math.max(0, centre - margin), high: Math.min(1, centre + margin) }
}

/** The chances of `from`, `from + 1` and so on. */
interface Distribution {
  readonly from: number
  readonly chances: ReadonlyArray<number>
}

export type Pair = readonly [before: Tally, after: Tally]

/** How many of a case's passes fall to the later run, if all its trials are dealt to the two runs at random. */
const dealt = ([before, after]: Pair): Distribution => {
  const passes = before.passed + after.passed
  const from = Math.max(0, passes - before.graded)
  // The hypergeometric distribution, in logarithms so that many trials do not overflow.
  const logs = [0]
  for (let x = from; x < Math.min(passes, after.graded); x++) {
    logs.push(
      logs.at(-1)! + Math.log(((passes - x) * (after.graded - x)) / ((x + 1) * (before.graded - passes + x + 1)))
    )
  }
  const peak = logs.reduce((a, b) => Math.max(a, b))
  const weights = logs.map((log) => Math.exp(log - peak))
  const total = Num.sumAll(weights)
  return { from, chances: weights.map((weight) => weight / total) }
}

const matters = (chance: number) => chance > 1e-18

/** The distribution of a sum. Dropping its far tails keeps thousands of cases quick. */
const plus = (a: Distribution, b: Distribution): Distribution => {
  const sums = Array.from({ length: a.chances.length + b.chances.length - 1 }, () => 0)
  for (const [i, x] of a.chances.entries()) for (const [j, y] of b.chances.entries()) sums[i + j]! += x * y
  const first = sums.findIndex(matters)
  return { from: a.from + b.from + first, chances: sums.slice(first, sums.findLastIndex(matters) + 1) }
}

/** Whether a case both passed and failed. One that always ends alike says nothing about a change. */
export const varies = ([before, after]: Pair): boolean =>
  before.passed + after.passed > 0 && before.passed + after.passed < before.graded + after.graded

/**
 * An exact permutation test within each case, which for one case is Fisher's. `p` is two-sided: twice the chance that
 * an unchanged agent's passes lean as far towards one run as these do.
 */
export const shift = (pairs: ReadonlyArray<Pair>): { readonly p: number; readonly isDown: boolean } => {
  const varying = pairs.filter(varies)
  const { from, chances } = varying.map(dealt).reduce(plus, { from: 0, chances: [1] })
  const seen = Num.sumAll(varying.map(([, after]) => after.passed)) - from
  const asFew = Num.sumAll(chances.filter((_, at) => at <= seen))
  const asMany = Num.sumAll(chances.filter((_, at) => at >= seen))
  return { p: Math.min(1, 2 * Math.min(asFew, asMany)), isDown: asFew < asMany - 1e-9 }
}
