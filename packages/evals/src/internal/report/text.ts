import { printable } from "#kernel"
import type { Comparison } from "../../Comparison.ts"
import type { Report } from "../../Report.ts"
import type { Trial } from "../../Trial.ts"
import { tokensOf } from "../trial/cost.ts"
import * as Say from "./wording.ts"

const shown = { failures: 5, reasons: 12, transcript: 16, list: 20, characters: 240 }

/** Someone else's text on one line, so that it can pass for no line of ours, and for no command to a CI runner. */
const inline = (text: string): string => {
  const flat = text.replace(/\s+/g, " ").trim()
  return printable(flat.length > shown.characters ? `${flat.slice(0, shown.characters - 1)}…` : flat)
}

const row = ([label, text]: Say.Line) => `  ${label.padEnd(11)}${inline(text)}`

const first = (count: number, lines: ReadonlyArray<Say.Line>): ReadonlyArray<Say.Line> =>
  lines.length > count ? [...lines.slice(0, count), ["…", `and ${Say.whole(lines.length - count)} more`]] : lines

const last = (count: number, lines: ReadonlyArray<Say.Line>): ReadonlyArray<Say.Line> =>
  lines.length > count ? [["…", Say.counted(lines.length - count, "earlier line")], ...lines.slice(-count)] : lines

interface Section {
  readonly title: string
  readonly tone: keyof typeof tones
  readonly lines: ReadonlyArray<Say.Line>
}

const tones = { plain: "1", bad: "1;31", warning: "1;33", good: "1;32" }

const failure = (trial: Trial): Section => ({
  title: `Failed: ${trial.caseId}, trial ${trial.trial + 1}`,
  tone: "bad",
  lines: [
    ...first(shown.reasons, Say.reasonLines(trial)),
    ...last(shown.transcript, trial.transcript.filter(({ type }) => type !== "reasoning").flatMap(Say.entryLines))
  ]
})

const failures = (report: Report): ReadonlyArray<Section> => {
  const examples = [...Say.trialsByCase(report).values()].flatMap(
    (trials) => trials.find(({ status }) => status === "failed") ?? []
  )
  const failing = report.cases
    .filter(({ failed }) => failed > 0)
    .map(({ id, passed, failed }): Say.Line => [`${passed}/${passed + failed}`, id])
  return [
    ...examples.slice(0, shown.failures).map(failure),
    { title: "Cases that failed, and how often they passed", tone: "bad", lines: first(shown.list, failing) }
  ]
}

const errors = ({ trials }: Report): Section => {
  const causes = new Map<string, number>()
  for (const { status, error = "" } of trials) if (status === "error") causes.set(error, (causes.get(error) ?? 0) + 1)
  const lines = Array.from(causes, ([cause, count]): Say.Line => [Say.counted(count, "trial"), cause])
  return { title: "Errors, which count as neither passed nor failed", tone: "warning", lines: first(shown.list, lines) }
}

function* figures(report: Report): Generator<Say.Line> {
  const { passRate, passK, cost, overhead, millis } = report
  yield ["Trials", Say.outcomes(report)]
  if (passRate) yield ["Pass rate", `${Say.percent(passRate.rate)} (95% interval ${Say.range(passRate)})`]
  // Of a long series, the start and the end.
  for (const [at, rate] of [...passK.entries()].filter(([at]) => at > 0 && (at < 4 || at === passK.length - 1))) {
    yield [`pass^${at + 1}`, `${Say.percent(rate.rate)} (${Say.range(rate)})`]
  }
  yield [
    "Tokens",
    `${Say.whole(tokensOf(cost) - cost.usage.outputTokens)} in, ${Say.whole(cost.usage.outputTokens)} out`
  ]
  yield ["Cost", cost.usd === null ? "unknown, since a model has no price" : Say.priceOf(cost)]
  if (tokensOf(overhead) > 0) {
    const used = `${Say.counted(tokensOf(overhead), "token")}, cost ${Say.priceOf(overhead)}`
    yield ["Overhead", `${used}, for the simulated user and the judges`]
  }
  if (passRate) yield ["Time", `${Say.duration(millis.median)} a trial (median), ${Say.duration(millis.p95)} (p95)`]
}

const changes = (comparison: Comparison): Section => {
  const list = (way: "worse" | "better") =>
    first(
      shown.list,
      comparison[way].map((change): Say.Line => [way, `${change.id}: ${Say.movement(change)}`])
    )
  return {
    title: "Compared with the baseline",
    tone: ({ worse: "bad", better: "good", within_noise: "plain", too_few_trials: "warning" } as const)[
      comparison.verdict
    ],
    lines: [
      ...list("worse"),
      ...list("better"),
      ...Say.leftOut(comparison).map((text): Say.Line => ["left out", text]),
      ["overall", Say.conclusion(comparison)]
    ]
  }
}

export const text = (report: Report, comparison: Comparison | undefined, color: boolean): string => {
  const sections: ReadonlyArray<Section> = [
    ...failures(report),
    errors(report),
    { title: `Suite ${report.suite}: ${Say.scope(report)}`, tone: "plain", lines: [...figures(report)] },
    ...(comparison ? [changes(comparison)] : [])
  ]
  return sections
    .filter(({ lines }) => lines.length > 0)
    .map(({ title, tone, lines }) => [
      color ? `\x1b[${tones[tone]}m${inline(title)}\x1b[0m` : inline(title),
      ...lines.map(row)
    ])
    .map((lines) => `${lines.join("\n")}\n`)
    .join("\n")
}
