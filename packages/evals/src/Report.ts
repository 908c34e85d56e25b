import type * as Effect from "effect/Effect"
import * as Num from "effect/Number"
import * as Schema from "effect/Schema"
import { allPass, interval, mean, quantile } from "./internal/report/statistics.ts"
import { totalOf } from "./internal/trial/cost.ts"
import { Cost, Trial } from "./Trial.ts"

/** A share between 0 and 1, and its 95% interval over the `cases` that it rests on. */
const Rate = Schema.Struct({ rate: Schema.Finite, low: Schema.Finite, high: Schema.Finite, cases: Schema.Int })
export type Rate = typeof Rate.Type

/** Trials by how they ended. `notRun` are those that a stopped run did not get to. */
const counts = { passed: Schema.Int, failed: Schema.Int, errors: Schema.Int, notRun: Schema.Int }

const CaseResult = Schema.Struct({ id: Schema.String, fingerprint: Schema.optionalKey(Schema.String), ...counts })
export type CaseResult = typeof CaseResult.Type

/** What a run of a suite came to, with every trial. It is plain JSON. */
export const Report = Schema.Struct({
  version: Schema.Literal(1),
  suite: Schema.String,
  trialsPerCase: Schema.Int,
  ...counts,
  /** The mean of the cases' own pass rates. Errors are left out, and it is `null` if nothing else is left. */
  passRate: Schema.NullOr(Rate),
  /** pass^1, pass^2 and so on: the chance that so many trials of a case all pass. */
  passK: Schema.Array(Rate),
  /** The agent's models. */
  models: Schema.Array(Schema.String),
  /** What the agent used, in all trials, the replaced ones too. */
  cost: Cost,
  /** What the simulated user and the judges used. */
  overhead: Cost,
  /** How long a graded trial took. */
  millis: Schema.Struct({ median: Schema.Finite, p95: Schema.Finite, total: Schema.Finite }),
  cases: Schema.Array(CaseResult),
  /** In the order of the cases. */
  trials: Schema.Array(Trial),
  /** The errors that were tried again, and the trials of cases that were edited since. Only their cost counts. */
  replaced: Schema.Array(Trial)
})
export type Report = typeof Report.Type

/** What was to be run. A `Suite` is one. */
export interface Plan {
  readonly name: string
  readonly cases: ReadonlyArray<{ readonly id: string; readonly fingerprint?: string }>
  readonly trials: number
}

const countsOf = (trials: ReadonlyArray<Trial>, planned: number) => {
  const count = (wanted: Trial["status"]) => trials.filter(({ status }) => status === wanted).length
  return { passed: count("passed"), failed: count("failed"), errors: count("error"), notRun: planned - trials.length }
}

const passKOf = (cases: ReadonlyArray<CaseResult>, trialsPerCase: number): ReadonlyArray<Rate> => {
  const tallies = cases.map(({ passed, failed }) => ({ passed, graded: passed + failed }))
  return Array.from({ length: trialsPerCase }, (_, at) => at + 1)
    .map((k) => tallies.filter(({ graded }) => graded >= k).map((tally) => allPass(tally, k)))
    .filter((scores) => scores.length > 0)
    .map((scores) => ({ rate: mean(scores), ...interval(scores), cases: scores.length }))
}

/**
 * Sums up trials. Where one was run twice, as an error is when a run is continued, the later one counts. One from
 * before its case was edited does not. Trials that the plan does not ask for are left out.
 *
 * ```ts
 * const report = Report.make(suite, trials)
 * report.passRate // { rate: 0.75, low: 0.52, high: 0.89, cases: 12 }
 * ```
 */
export const make = (plan: Plan, given: Iterable<Trial>): Report => {
  const byCase = new Map(plan.cases.map(({ id }) => [id, new Map<number, Trial>()]))
  const fingerprints = new Map(plan.cases.map(({ id, fingerprint }) => [id, fingerprint]))
  const paidFor = [...new Set(given)].filter(({ caseId, trial }) => byCase.has(caseId) && trial < plan.trials)
  for (const trial of paidFor) {
    const { caseId, fingerprint } = trial
    if ((fingerprints.get(caseId) ?? fingerprint) === fingerprint) byCase.get(caseId)!.set(trial.trial, trial)
  }
  const cases = plan.cases.map(({ id, fingerprint }) => ({
    id,
    ...(fingerprint && { fingerprint }),
    ...countsOf([...byCase.get(id)!.values()], plan.trials)
  }))
  const trials = [...byCase.values()].flatMap((own) => [...own.values()].sort((a, b) => a.trial - b.trial))
  const times = trials.filter(({ status }) => status !== "error").map(({ durationMillis }) => durationMillis)
  const passK = passKOf(cases, plan.trials)
  return {
    version: 1,
    suite: plan.name,
    trialsPerCase: plan.trials,
    ...countsOf(trials, cases.length * plan.trials),
    passRate: passK[0] ?? null,
    passK,
    models: [...new Set(trials.flatMap(({ models }) => models))],
    cost: totalOf(paidFor.map(({ cost }) => cost)),
    overhead: totalOf(paidFor.map(({ overhead }) => overhead)),
    millis: { median: quantile(times, 0.5), p95: quantile(times, 0.95), total: Num.sumAll(times) },
    cases,
    trials,
    replaced: paidFor.filter((trial) => byCase.get(trial.caseId)!.get(trial.trial) !== trial)
  }
}

const decode = Schema.decodeEffect(Schema.fromJsonString(Report))

/** Reads a report that was saved with `JSON.stringify`. */
export const fromJson = (text: string): Effect.Effect<Report, Schema.SchemaError> => decode(text)
