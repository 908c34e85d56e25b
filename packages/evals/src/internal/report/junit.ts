import type { Report } from "../../Report.ts"
import type { Trial } from "../../Trial.ts"
import { markup } from "./markup.ts"
import { entryLines, failedVerdicts, graderOf, type Line, reasonLines, trialsByCase } from "./wording.ts"

const seconds = (millis: number) => (millis / 1000).toFixed(3)

const block = (lines: ReadonlyArray<Line>) =>
  lines.map(([label, text]) => `${label.padEnd(10)}${text.replaceAll("\n", `\n${" ".repeat(10)}`)}`).join("\n")

const outcomeOf = (trial: Trial | undefined) => {
  if (!trial) return markup`<skipped message="The run stopped before this trial."/>`
  if (trial.status === "passed") return undefined
  const details = block([...reasonLines(trial), ...trial.transcript.flatMap(entryLines)])
  return trial.status === "error"
    ? markup`<error message="${trial.error}">${details}</error>`
    : markup`<failure message="Failed: ${failedVerdicts(trial).map(graderOf).join(", ")}">${details}</failure>`
}

export const junit = (report: Report): string => {
  const { suite, trialsPerCase, failed, errors, notRun, millis } = report
  const tests = [...trialsByCase(report)].flatMap(([id, trials]) =>
    Array.from({ length: trialsPerCase }, (_, at) => {
      const trial = trials.find(({ trial }) => trial === at)
      const name = trialsPerCase > 1 ? `${id}, trial ${at + 1}` : id
      return markup`
    <testcase classname="${suite}" name="${name}" time="${seconds(trial?.durationMillis ?? 0)}">${outcomeOf(trial)}</testcase>`
    })
  )
  const totals = markup`name="${suite}" tests="${tests.length}" failures="${failed}" errors="${errors}" time="${seconds(millis.total)}"`
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites ${totals}>
  <testsuite ${totals} skipped="${notRun}">${tests}
  </testsuite>
</testsuites>
`.source
}
