import type { RowDifference, Trial, Verdict } from "../../Trial.ts"
import { tokensOf } from "../trial/cost.ts"
import { type Markup, markup } from "./markup.ts"
import * as Say from "./wording.ts"

const rowView = (row: RowDifference) => markup`
<table class="row"><caption>${Say.rowTitle(row)}</caption>
<thead><tr><th scope="col">Field</th><th scope="col">Expected</th><th scope="col">Actual</th></tr></thead>
<tbody>${Say.fieldsOf(row).map(
  ({ name, expected, actual, differs }) =>
    markup`<tr class="${differs && "failed"}"><th scope="row">${differs ? markup`<strong>${name}</strong>` : name}</th><td>${expected}</td><td>${actual}</td></tr>`
)}</tbody></table>`

const tag = (status: string) => markup`<span class="tag ${status}">${status}</span>`

const verdictView = (verdict: Verdict) => markup`
<p class="said">${tag(verdict.passed ? "passed" : "failed")} <strong>${Say.graderOf(verdict)}</strong> ${verdict.message}</p>
${verdict.differences?.map(rowView)}`

const transcriptView = ({ transcript }: Trial) =>
  markup`<dl class="transcript">${transcript
    .flatMap(Say.entryLines)
    .map(([label, text]) => markup`<dt>${label}</dt><dd class="${label}" dir="auto">${text}</dd>`)}</dl>`

/** One trial on the page: its verdicts, the rows that differ and its transcript. */
export const trialView = (trial: Trial, isOpen: boolean): Markup => {
  const { status, steps, cost, durationMillis } = trial
  const used = [Say.counted(steps, "step"), Say.counted(tokensOf(cost), "token"), Say.duration(durationMillis)]
  return markup`
<details${isOpen && " open"}><summary>Trial ${trial.trial + 1} ${tag(status)} <small>${used.join(", ")}, cost ${Say.priceOf(cost)}</small></summary>
<div class="inside">
${trial.error !== undefined && markup`<p class="note error said">${trial.error}</p>`}
${trial.verdicts.map(verdictView)}
${trial.transcript.length > 0 && [markup`<h3>Transcript</h3>`, transcriptView(trial)]}
</div></details>`
}
