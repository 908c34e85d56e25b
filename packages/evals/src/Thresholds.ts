import type { Comparison } from "./Comparison.ts"
import { conclusion, counted, dollars, movement, percent } from "./internal/report/wording.ts"
import { totalOf } from "./internal/trial/cost.ts"
import type { Report } from "./Report.ts"

/** What a report must meet. With neither minimum and no `comparison`, every trial must pass. */
export interface Thresholds {
  /** Between 0 and 1. */
  readonly minPassRate?: number | undefined
  /** The least pass^k, where k is the number of trials of each case. */
  readonly minPassK?: number | undefined
  /** The most that the agent may spend on a graded trial, on average. */
  readonly maxUsdPerTrial?: number | undefined
  /** How many trials may end in an error. None unless set. */
  readonly maxErrors?: number | undefined
  /** Neither the suite nor any one case may be worse in it by more than noise. */
  readonly comparison?: Comparison | undefined
}

export interface Outcome {
  /** `inconclusive` says nothing about the agent: the run was stopped, had errors, or lacks what a threshold needs. */
  readonly status: "passed" | "failed" | "inconclusive"
  /** A sentence for each reason why it is not `passed`. */
  readonly reasons: ReadonlyArray<string>
}

// A mean of fractions can fall a hair short of the threshold that it equals.
const isBelow = (value: number, limit: number) => value < limit - 1e-9

/** An error may have ended a trial before it cost anything, so it would flatter the agent. */
const usdPerTrial = ({ trials }: Report) => {
  const costs = trials.flatMap(({ status, cost }) => (status === "error" ? [] : cost))
  const { usd } = totalOf(costs)
  return usd === null ? null : usd / costs.length
}

function* doubts(
  report: Report,
  { minPassK, maxUsdPerTrial, maxErrors = 0, comparison }: Thresholds
): Generator<string> {
  const { notRun, errors, passRate, passK, trialsPerCase } = report
  if (notRun > 0) yield `The run stopped with ${counted(notRun, "trial")} still to do.`
  if (errors > maxErrors) yield `${counted(errors, "trial")} ended in an error, and ${maxErrors || "none"} may.`
  if (passRate === null) return yield "No trial was graded."
  if (minPassK !== undefined && passK.length < trialsPerCase) yield "No case had all of its trials graded."
  if (maxUsdPerTrial !== undefined && usdPerTrial(report) === null)
    yield "A model has no price, so the cost is not known."
  if (comparison?.cases === 0 || comparison?.verdict === "too_few_trials") yield conclusion(comparison)
}

function* misses(report: Report, { minPassRate, minPassK, maxUsdPerTrial, comparison }: Thresholds): Generator<string> {
  const { failed, passK } = report
  if ((minPassRate ?? minPassK ?? comparison) === undefined && failed > 0) yield `${counted(failed, "trial")} failed.`
  for (const [name, rate, least = 0] of [
    ["The pass rate", passK[0]?.rate ?? 0, minPassRate],
    [`pass^${passK.length}`, passK.at(-1)?.rate ?? 0, minPassK]
  ] as const) {
    if (isBelow(rate, least)) yield `${name} is ${percent(rate)}, below the minimum of ${percent(least)}.`
  }
  const usd = usdPerTrial(report) ?? 0
  if (maxUsdPerTrial !== undefined && isBelow(maxUsdPerTrial, usd)) {
    yield `A trial costs ${dollars(usd)} on average, above the maximum of ${dollars(maxUsdPerTrial)}.`
  }
  if (comparison?.verdict === "worse") yield conclusion(comparison)
  for (const change of comparison?.worse ?? []) {
    if (change.beyondNoise) yield `The case ${JSON.stringify(change.id)} got worse: ${movement(change)}.`
  }
}

/**
 * Decides whether a report is good enough to ship on.
 *
 * ```ts
 * expect(Thresholds.check(report, { minPassRate: 0.9 }).reasons).toEqual([])
 * ```
 */
export const check = (report: Report, thresholds: Thresholds = {}): Outcome => {
  const doubted = [...doubts(report, thresholds)]
  if (doubted.length > 0) return { status: "inconclusive", reasons: doubted }
  const reasons = [...misses(report, thresholds)]
  return { status: reasons.length > 0 ? "failed" : "passed", reasons }
}
