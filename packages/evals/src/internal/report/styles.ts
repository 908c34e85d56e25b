import { type Markup, markup } from "./markup.ts"

export const styles: Markup = markup`
:root {
  color-scheme: light dark;
  --page: #fbfbfc; --card: #fff; --soft: #ededf1; --line: #e2e2e8; --ink: #1a1a22; --muted: #5c5c6b; --accent: #4f46e5;
  --good: #12663b; --good-soft: #e2f5ea; --warn: #85490a; --warn-soft: #fdf0d7; --bad: #b0202a; --bad-soft: #fde9e9;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #131317; --card: #1b1b21; --soft: #26262e; --line: #2c2c35; --ink: #ececf1; --muted: #a2a2b1; --accent: #b0b0ff;
    --good: #74dba2; --good-soft: #153023; --warn: #f2c06b; --warn-soft: #362a13; --bad: #ff9c9c; --bad-soft: #3c1b1e;
  }
}
* { box-sizing: border-box; margin: 0; min-width: 0 }
body { background: var(--page); color: var(--ink); font: 14px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
main { max-width: 1080px; margin: auto; padding: 32px 16px }
main, section, .inside { display: grid; gap: 12px }
section { margin-top: 16px }
h1 { font-size: 26px; letter-spacing: -0.02em }
h2 { font-size: 18px }
h3 { font-size: 14px }
a { color: var(--accent) }
ul { padding: 0; list-style: none }
small, .muted { color: var(--muted); font-size: 13px; font-weight: 400 }
.card, .note { padding: 14px 16px; border: 1px solid var(--line); border-radius: 10px; background: var(--card) }
.passed, .better { background: var(--good-soft); color: var(--good) }
.failed, .worse { background: var(--bad-soft); color: var(--bad) }
.error, .inconclusive, .too_few_trials { background: var(--warn-soft); color: var(--warn) }
.notRun { background: var(--soft); color: var(--muted) }
.figures, .charts { display: grid; gap: 12px }
.figures { grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)) }
.figures dt { color: var(--muted) }
.figures b { display: block; font-size: 24px; letter-spacing: -0.02em }
.charts { grid-template-columns: repeat(auto-fit, minmax(min(300px, 100%), 1fr)) }
svg { display: block; width: 100%; max-width: 420px; margin: 8px auto 0; font-size: 12px }
text { fill: var(--muted) }
text.value { fill: var(--ink) }
circle { fill: var(--accent) }
polyline { fill: none; stroke: var(--accent); stroke-width: 2 }
.rule { stroke: var(--line) }
.interval { stroke: var(--accent); stroke-width: 8; opacity: 0.25 }
.bin { stroke: var(--accent); stroke-width: 16 }
.bars li { display: grid; grid-template-columns: 1fr auto; gap: 2px 8px; margin-top: 10px }
.bars i { grid-column: 1 / 3; height: 8px; border-radius: 4px; background: linear-gradient(90deg, var(--bad) var(--share), var(--soft) 0) }
.cases { padding: 0 }
.cases > * + * { border-top: 1px solid var(--line) }
summary { padding: 9px 14px; cursor: pointer }
summary small { display: inline-block }
summary:hover { background: var(--soft) }
summary::after { content: ""; display: block; clear: both }
.marks { float: right; display: flex; flex-wrap: wrap; gap: 3px; max-width: 100%; margin-left: 12px }
.marks span { width: 21px; border-radius: 4px; text-align: center }
.tag { padding: 1px 7px; border-radius: 6px; font-size: 13px }
.inside { padding: 4px 14px 14px }
.inside details { border: 1px solid var(--line); border-radius: 8px }
table { width: 100%; border-collapse: collapse; table-layout: fixed }
caption { padding-bottom: 4px; font-weight: 600; text-align: left }
th, td { padding: 5px 8px; border-top: 1px solid var(--line); text-align: left; vertical-align: top }
tbody th { font-weight: 400 }
.transcript { display: grid; grid-template-columns: 76px 1fr; gap: 6px 8px }
.transcript dt { color: var(--muted) }
.transcript dd, .said { white-space: pre-wrap }
.row td, .call, .result, .refused { font: 12px/1.7 ui-monospace, Menlo, Consolas, monospace }
.user { font-weight: 600 }
.result, .reasoning { color: var(--muted) }
.refused { color: var(--bad) }
@media (max-width: 520px) {
  .inside { padding-inline: 8px }
  .transcript { grid-template-columns: 1fr; gap: 0 }
  .transcript dd { margin-bottom: 8px }
}
`
