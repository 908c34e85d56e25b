import type { Rate } from "../../Report.ts"
import { type Content, type Markup, markup } from "./markup.ts"
import { counted, duration, percent, range, whole } from "./wording.ts"

const plot = { left: 40, right: 350, top: 12, bottom: 152 }

/** Shares of the plot's width and height, as coordinates. */
const x = (share: number) => (plot.left + share * (plot.right - plot.left)).toFixed(1)
const y = (share: number) => (plot.bottom - share * (plot.bottom - plot.top)).toFixed(1)

const gridLine = (share: number, label: string) =>
  markup`<path class="rule" d="M${x(0)} ${y(share)}H${x(1)}"/><text x="${plot.left - 6}" y="${y(share)}" dy="4" text-anchor="end">${label}</text>`

const tick = (share: number, label: string, anchor = "middle") =>
  markup`<text x="${x(share)}" y="${plot.bottom + 18}" text-anchor="${anchor}">${label}</text>`

const chart = (description: string, content: Content) =>
  markup`<svg viewBox="0 0 360 178" role="img" aria-label="${description}">${content}</svg>`

/** pass^k against k, with a bar for each interval. */
export const passKChart = (rates: ReadonlyArray<Rate>): Markup => {
  const middle = (at: number) => (at + 0.5) / rates.length
  const labelEvery = Math.ceil(rates.length / 6)
  const points = rates.map(
    (rate, at) =>
      markup`<path class="interval" d="M${x(middle(at))} ${y(rate.low)}V${y(rate.high)}"/><circle cx="${x(middle(at))}" cy="${y(rate.rate)}" r="4"/>${at % labelEvery === 0 && tick(middle(at), `pass^${at + 1}`)}${rates.length <= 6 && markup`<text class="value" x="${x(middle(at))}" y="${y(rate.rate)}" dx="8" dy="${rate.rate > 0.9 ? 14 : -6}">${percent(rate.rate)}</text>`}`
  )
  return chart(rates.map((rate, at) => `pass^${at + 1} is ${percent(rate.rate)} (${range(rate)})`).join(", "), [
    [0, 0.5, 1].map((share) => gridLine(share, percent(share))),
    markup`<polyline points="${rates.map(({ rate }, at) => `${x(middle(at))},${y(rate)}`).join(" ")}"/>`,
    points
  ])
}

/** How many trials took how long. */
export const timeChart = (millis: ReadonlyArray<number>): Markup => {
  const [bins, longest] = [16, millis.reduce((a, b) => Math.max(a, b), 1)]
  const binOf = (time: number) => Math.min(bins - 1, Math.floor((time / longest) * bins))
  const counts = Array.from({ length: bins }, (_, bin) => millis.filter((time) => binOf(time) === bin).length)
  const most = Math.max(...counts)
  return chart(`The times of ${counted(millis.length, "trial")}. The longest took ${duration(longest)}.`, [
    [gridLine(0, "0"), gridLine(1, whole(most))],
    counts.map((count, bin) => markup`<path class="bin" d="M${x((bin + 0.5) / bins)} ${y(0)}V${y(count / most)}"/>`),
    [tick(0, "0", "start"), tick(0.5, duration(longest / 2)), tick(1, duration(longest), "end")]
  ])
}

/** A bar for each name, as long as its count's share of the total. */
export const barChart = (counts: ReadonlyMap<string, number>, total: number): Markup =>
  markup`<ul class="bars">${[...counts]
    .sort(([, a], [, b]) => b - a)
    .map(
      ([name, count]) =>
        markup`<li><span>${name}</span><b>${whole(count)}</b><i style="--share:${percent(count / total)}"></i></li>`
    )}</ul>`
