import * as Equal from "effect/Equal"
import type * as Schema from "effect/Schema"
import { isContainer } from "#agent"
import type { Change, Comparison } from "../../Comparison.ts"
import type { CaseResult, Rate, Report } from "../../Report.ts"
import type { Cost, RowDifference, TranscriptEntry, Trial, Verdict } from "../../Trial.ts"

// What the terminal, JUnit and the page say alike.

export const whole = (count: number): string => count.toLocaleString("en-US")

export const counted = (count: number, noun: string): string => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`

/** Only all and none read as 100% and 0%. */
export const percent = (share: number): string =>
  `${share > 0 && share < 1 ? Math.min(99.9, Math.max(0.1, Math.round(share * 1000) / 10)) : share * 100}%`

export const range = ({ low, high }: Rate): string => `${percent(low)} to ${percent(high)}`

export const dollars = (usd: number): string => `$${usd > 0 && usd < 0.1 ? usd.toPrecision(2) : usd.toFixed(2)}`

export const priceOf = ({ usd }: Cost): string => (usd === null ? "unknown" : dollars(usd))

export const duration = (millis: number): string => {
  if (millis < 1000) return `${Math.round(millis)} ms`
  return millis < 120_000 ? `${(millis / 1000).toFixed(1)} s` : `${(millis / 60_000).toFixed(1)} min`
}

export const outcomes = ({ passed, failed, errors, notRun }: Omit<CaseResult, "id">): string =>
  [`${whole(passed)} passed`, `${whole(failed)} failed`, counted(errors, "error")]
    .concat(notRun > 0 ? [`${whole(notRun)} not run`] : [])
    .join(", ")

export const scope = ({ cases, trialsPerCase, models }: Report): string =>
  `${counted(cases.length, "case")}, ${counted(trialsPerCase, "trial")} each${models.length > 0 ? `, on ${models.join(", ")}` : ""}`

export const graderOf = ({ grader, judgedBy }: Verdict): string =>
  judgedBy === undefined ? grader : `${grader} (the opinion of the model ${judgedBy})`

export const failedVerdicts = ({ verdicts }: Trial): ReadonlyArray<Verdict> => verdicts.filter(({ passed }) => !passed)

export const trialsByCase = ({ cases, trials }: Report): ReadonlyMap<string, ReadonlyArray<Trial>> => {
  const groups = new Map(cases.map(({ id }) => [id, [] as Array<Trial>]))
  for (const trial of trials) groups.get(trial.caseId)?.push(trial)
  return groups
}

const json = (value: Schema.Json | undefined) => JSON.stringify(value) ?? "(none)"

export interface FieldDifference {
  readonly name: string
  readonly expected: string
  readonly actual: string
  readonly differs: boolean
}

type Value = Schema.Json | undefined

const childrenOf = (value: Value) => new Map<string, Value>(isContainer(value) ? Object.entries(value) : [])

const fieldsUnder = (prefix: string, expected: Value, actual: Value): ReadonlyArray<FieldDifference> => {
  const [wanted, found] = [childrenOf(expected), childrenOf(actual)]
  return [...new Set([...wanted.keys(), ...found.keys()])].flatMap((key) => {
    const [name, one, other] = [prefix + key, wanted.get(key), found.get(key)]
    const differs = !Equal.equals(one, other)
    const inner = differs && [one, other].every(isContainer) ? fieldsUnder(`${name}.`, one, other) : []
    return inner.some(({ differs }) => differs) ? inner : [{ name, expected: json(one), actual: json(other), differs }]
  })
}

/** A row's columns. One that holds JSON is followed down to the values that differ. */
export const fieldsOf = ({ expected, actual }: RowDifference): ReadonlyArray<FieldDifference> =>
  fieldsUnder("", expected, actual)

export const rowTitle = ({ table, expected, actual }: RowDifference): string =>
  `${table}: ${expected && actual ? "a row differs" : expected ? "a row is missing" : "a row should not be there"}`

/** A label, and a text that may be long and hold anything. */
export type Line = readonly [label: string, text: string]

export const entryLines = (entry: TranscriptEntry): ReadonlyArray<Line> => {
  if (entry.type !== "call") return [[entry.type, entry.text]]
  const call: Line = ["call", `${entry.tool} ${json(entry.arguments)}${entry.approval ? ` (${entry.approval})` : ""}`]
  return entry.result === undefined ? [call] : [call, [entry.isFailure ? "refused" : "result", json(entry.result)]]
}

const rowLines = (row: RowDifference): ReadonlyArray<Line> => {
  if (!row.expected || !row.actual) return [["row", `${rowTitle(row)}: ${json(row.expected ?? row.actual)}`]]
  const fields = fieldsOf(row)
  const alike = fields.filter(({ differs }) => !differs).map(({ name, actual }) => `${name} ${actual}`)
  return [
    ["row", [rowTitle(row), ...(alike.length > 0 ? [alike.join(", ")] : [])].join(": ")],
    ...fields
      .filter(({ differs }) => differs)
      .map(({ name, expected, actual }): Line => ["field", `${name} is ${actual}, and should be ${expected}`])
  ]
}

/** Why a trial failed: each grader that says so, and the rows that differ. */
export const reasonLines = (trial: Trial): ReadonlyArray<Line> =>
  failedVerdicts(trial).flatMap((verdict) => [
    ["failed", [graderOf(verdict), ...(verdict.message ? [verdict.message] : [])].join(": ")],
    ...(verdict.differences ?? []).flatMap(rowLines)
  ])

export const movement = ({ before, after, beyondNoise }: Change): string =>
  `${before.passed}/${before.graded} → ${after.passed}/${after.graded}${beyondNoise ? ", more than noise" : ""}`

export const conclusion = ({ verdict, p, cases, passRate, worse, better }: Comparison): string => {
  if (passRate === null) return "No unchanged case was graded in both reports, so there is nothing to compare."
  const on = `on ${counted(cases, "case")}`
  if (worse.length + better.length === 0) return `No case changed: the pass rate is ${percent(passRate.after)} ${on}.`
  const moved = `The pass rate went from ${percent(passRate.before)} to ${percent(passRate.after)} ${on}`
  if (verdict === "too_few_trials") return `${moved}. That is too few trials to tell any change from noise; run more.`
  const chance = p < 0.001 ? "p < 0.001" : `p = ${p.toPrecision(2)}`
  return verdict === "within_noise"
    ? `${moved}, which may be noise (${chance}). More trials would tell.`
    : `${moved}, which is ${verdict} by more than noise (${chance}).`
}

/** The cases that a comparison left out, by the reason. */
export const leftOut = ({ onlyBefore, onlyAfter, edited }: Comparison): ReadonlyArray<string> =>
  Object.entries({
    "Graded only in the baseline": onlyBefore,
    "Graded only in this run": onlyAfter,
    "Edited since the baseline": edited
  })
    .filter(([, ids]) => ids.length > 0)
    .map(([why, ids]) => `${why}, and so not compared: ${ids.join(", ")}`)
