import { mean, type Pair, shift, type Tally, varies } from "./internal/report/statistics.ts"
import type { CaseResult, Report } from "./Report.ts"

/** A case whose pass rate moved. */
export interface Change {
  readonly id: string
  readonly before: Tally
  readonly after: Tally
  /** Whether this case alone shows more than noise, allowing for how many cases were looked at. */
  readonly beyondNoise: boolean
}

/** Two reports side by side, on the cases that both have graded. */
export interface Comparison {
  /**
   * `better` and `worse` are more than noise. `too_few_trials` means that the passes went down, and that even an agent
   * which failed every trial would have been within noise.
   */
  readonly verdict: "better" | "worse" | "within_noise" | "too_few_trials"
  /** How likely an unchanged agent is to differ this much, in either direction. Below 0.05 is more than noise. */
  readonly p: number
  /** How many cases were compared. */
  readonly cases: number
  /** The pass rates on those cases, or `null` if there are none. */
  readonly passRate: { readonly before: number; readonly after: number } | null
  /** The largest change first. */
  readonly worse: ReadonlyArray<Change>
  readonly better: ReadonlyArray<Change>
  /** The ids of the cases that only one of the reports has graded. */
  readonly onlyBefore: ReadonlyArray<string>
  readonly onlyAfter: ReadonlyArray<string>
  /** The ids of the cases that were edited in between. They are not compared either. */
  readonly edited: ReadonlyArray<string>
}

const level = 0.05

const tallyOf = ({ passed, failed }: CaseResult): Tally => ({ passed, graded: passed + failed })

const gradedIn = ({ cases }: Report) =>
  new Map(cases.map((result) => [result.id, tallyOf(result)] as const).filter(([, { graded }]) => graded > 0))

const rateOf = ({ passed, graded }: Tally) => passed / graded

const gainOf = ({ before, after }: Change) => rateOf(after) - rateOf(before)

/**
 * Says which cases got better or worse since a saved report, and whether that is more than noise. Each case is
 * compared only with itself, so easy and hard cases do not blur the result. Errors and edited cases are left out.
 *
 * ```ts
 * const { verdict, worse } = Comparison.make(baseline, report)
 * ```
 */
export const make = (baseline: Report, report: Report): Comparison => {
  const [earlier, later] = [gradedIn(baseline), gradedIn(report)]
  const was = new Map(baseline.cases.map(({ id, fingerprint }) => [id, fingerprint]))
  const edited = report.cases.flatMap(({ id, fingerprint }) => {
    const old = was.get(id)
    return old && fingerprint && old !== fingerprint && earlier.has(id) && later.has(id) ? id : []
  })
  const shared = [...later].flatMap(([id, after]) => {
    const before = earlier.get(id)
    return before && !edited.includes(id) ? [{ id, before, after }] : []
  })
  const pairs = shared.map(({ before, after }): Pair => [before, after])
  const { p, isDown } = shift(pairs)
  const isBlind = shift(pairs.map(([before, after]) => [before, { ...after, passed: 0 }])).p >= level
  // Among many cases, one is bound to look odd. This is Bonferroni's correction.
  const looks = pairs.filter(varies).length
  const changes = shared
    .map((one) => ({ ...one, beyondNoise: shift([[one.before, one.after]]).p * looks < level }))
    .sort((a, b) => Math.abs(gainOf(b)) - Math.abs(gainOf(a)))
  const rateIn = (run: "before" | "after") => mean(shared.map((one) => rateOf(one[run])))
  return {
    verdict: p < level ? (isDown ? "worse" : "better") : isDown && isBlind ? "too_few_trials" : "within_noise",
    p,
    cases: shared.length,
    passRate: shared.length > 0 ? { before: rateIn("before"), after: rateIn("after") } : null,
    worse: changes.filter((change) => gainOf(change) < 0),
    better: changes.filter((change) => gainOf(change) > 0),
    onlyBefore: [...earlier.keys()].filter((id) => !later.has(id)),
    onlyAfter: [...later.keys()].filter((id) => !earlier.has(id)),
    edited
  }
}
