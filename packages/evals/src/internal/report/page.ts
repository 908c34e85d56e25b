import type { Change, Comparison } from "../../Comparison.ts"
import type { CaseResult, Report } from "../../Report.ts"
import type { Outcome } from "../../Thresholds.ts"
import type { Trial } from "../../Trial.ts"
import { tokensOf } from "../trial/cost.ts"
import { barChart, passKChart, timeChart } from "./charts.ts"
import { type Content, markup } from "./markup.ts"
import { styles } from "./styles.ts"
import { trialView } from "./trialView.ts"
import * as Say from "./wording.ts"

const headlines = { passed: "Passed.", failed: "Failed.", inconclusive: "Inconclusive." }

const outcomeView = ({ status, reasons }: Outcome) =>
  markup`<p class="note ${status}"><strong>${headlines[status]}</strong> ${reasons.join(" ") || "Every threshold is met."}</p>`

const figure = (name: string, value: string, note: string) =>
  markup`<div class="card"><dt>${name}</dt><dd><b>${value}</b><small>${note}</small></dd></div>`

const figures = ({ passRate, passK, cost, overhead, millis }: Report) => {
  const last = passK.length > 1 && passK.at(-1)
  const beside = tokensOf(overhead) > 0 ? `; ${Say.priceOf(overhead)} for the simulated user and the judges` : ""
  return markup`<dl class="figures">${[
    passRate ? figure("Pass rate", Say.percent(passRate.rate), `95% interval ${Say.range(passRate)}`) : undefined,
    last && figure(`pass^${passK.length}`, Say.percent(last.rate), `95% interval ${Say.range(last)}`),
    figure("Tokens", Say.whole(tokensOf(cost)), `${Say.whole(cost.usage.outputTokens)} of them output`),
    figure("Cost", Say.priceOf(cost), `${cost.usd === null ? "A model has no price" : "For the agent"}${beside}`),
    passRate
      ? figure("Time a trial", Say.duration(millis.median), `Median; p95 is ${Say.duration(millis.p95)}`)
      : undefined
  ]}</dl>`
}

const card = (title: string, note: string, chart: Content) =>
  markup`<figure class="card"><figcaption><strong>${title}</strong><br><small>${note}</small></figcaption>${chart}</figure>`

const charts = ({ passK, trials, passed, failed }: Report) => {
  const objections = new Map<string, number>()
  for (const trial of trials.filter(({ status }) => status === "failed")) {
    for (const grader of new Set(Say.failedVerdicts(trial).map(Say.graderOf))) {
      objections.set(grader, (objections.get(grader) ?? 0) + 1)
    }
  }
  const times = trials.filter(({ status }) => status !== "error").map(({ durationMillis }) => durationMillis)
  return markup`<div class="charts">${[
    card("Reliability", "How often k trials of a case all pass", passKChart(passK)),
    failed > 0 &&
      card("Why trials failed", "How many trials each grader failed", barChart(objections, passed + failed)),
    card("Time", "How many trials took how long", timeChart(times))
  ]}</div>`
}

const comparisonView = (comparison: Comparison, { cases }: Report) => {
  const places = new Map(cases.map(({ id }, at) => [id, at]))
  const row = (way: string) => (change: Change) =>
    markup`<tr><th scope="row"><a href="#case-${places.get(change.id)}">${change.id}</a></th><td><span class="tag ${way}">${way}</span></td><td>${Say.movement(change)}</td></tr>`
  const rows = [...comparison.worse.map(row("worse")), ...comparison.better.map(row("better"))]
  return markup`<section><h2>Compared with the baseline</h2>
<p class="note ${comparison.verdict}">${Say.conclusion(comparison)}</p>
${
  rows.length > 0 &&
  markup`<div class="card"><table><caption>Cases that changed</caption>
<thead><tr><th scope="col">Case</th><th scope="col">Change</th><th scope="col">Trials passed</th></tr></thead>
<tbody>${rows}</tbody></table></div>`
}
${Say.leftOut(comparison).map((text) => markup`<p class="muted">${text}</p>`)}</section>`
}

const signs = { passed: "✓", failed: "✗", error: "!", notRun: "–" }

const caseView = (result: CaseResult, at: number, trials: ReadonlyArray<Trial>) => {
  const statuses = [...trials.map(({ status }) => status), ...Array<"notRun">(result.notRun).fill("notRun")]
  const opened = trials.find(({ status }) => status === "failed") ?? trials[0]
  return markup`
<details id="case-${at}"><summary>${result.id}<span class="marks" role="img" aria-label="${Say.outcomes(result)}">${statuses.map((status) => markup`<span class="${status}">${signs[status]}</span>`)}</span></summary>
<div class="inside">${trials.length > 0 ? trials.map((trial) => trialView(trial, trial === opened)) : "The run stopped before this case."}</div></details>`
}

const casesView = (report: Report) => {
  const trials = Say.trialsByCase(report)
  const worstFirst = [...report.cases.entries()].sort(([, a], [, b]) => b.failed - a.failed || b.errors - a.errors)
  return markup`<section><h2>Cases</h2>
<p class="muted">Those that failed most come first. Each mark is a trial: ${signs.passed} passed, ${signs.failed} failed, ${signs.error} an error that counts as neither, ${signs.notRun} not run.</p>
<div class="card cases">${worstFirst.map(([at, result]) => caseView(result, at, trials.get(result.id) ?? []))}</div></section>`
}

export const page = (report: Report, comparison: Comparison | undefined, outcome: Outcome | undefined): string =>
  markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${report.suite}: eval report</title>
<style>${styles}</style>
</head>
<body><main>
<header><h1>${report.suite}</h1><p class="muted">${Say.scope(report)}. Trials: ${Say.outcomes(report)}.</p></header>
${outcome && outcomeView(outcome)}
${figures(report)}
${report.passRate !== null && charts(report)}
${comparison && comparisonView(comparison, report)}
${casesView(report)}
</main></body>
</html>
`.source
