import { readFileSync } from "node:fs"
import { cases } from "../cases.mjs"

const duration = (ms) => {
  const [value, unit] = ms < 1 ? [ms * 1000, "µs"] : ms < 1000 ? [ms, "ms"] : [ms / 1000, "s"]
  return `${Number(value.toPrecision(3))} ${unit}`
}

const printRows = (rows) => {
  const width = (column) => Math.max(...rows.map((row) => (column < row.length - 1 ? row[column].length : 0)))
  for (const row of rows) console.log(`  ${row.map((cell, column) => cell.padEnd(width(column))).join("  ")}`.trimEnd())
}

const whyAbsent = ({ error, failed, node }) =>
  failed ? `FAILED: ${error}` : `cannot run on Node ${process.version} (it supports ${node}+): ${error.split("\n")[0]}`

export const printCase = ({ name, skipped, entries, took }) => {
  const { work, clock = "cpu", database } = cases[name]
  const remark = skipped
    ? `skipped: ${skipped}`
    : `${clock === "cpu" ? "CPU" : "wall"} time, measured in ${duration(took)}`
  console.log(`\n${name}: ${work} (${remark})`)
  if (skipped) return
  const figures = ({ time, min, max, cpu, facts, aside, brief, unsettled }) => [
    duration(time),
    `${duration(min)} to ${duration(max)}`,
    [
      database && `client CPU ${duration(cpu)}`,
      facts && `${facts.statements} statements in ${facts.trips} round trips`,
      aside && "not in the ratio",
      brief && "warmed up only briefly",
      unsettled && "still getting faster"
    ]
      .filter(Boolean)
      .join(", ")
  ]
  printRows(entries.map((entry) => [entry.name, ...(entry.error ? [whyAbsent(entry)] : figures(entry))]))
}

const verdict = (value, limit) => `target ${limit}: ${value <= limit ? "met" : "MISSED"}`

const summaryRows = ({ name, skipped, entries, fastest, ratio, ratios }) => {
  if (skipped) return [[name, `skipped: ${skipped}`]]
  const { target, seconds } = cases[name]
  const [ours] = entries
  if (ours.error) return [[name, "FAILED"]]
  if (seconds) return [[name, duration(ours.time), verdict(ours.time / 1000, seconds), ""]]
  if (!fastest) return [[name, "nothing to compare with could run"]]
  if (!target) return [[name, ratio.toFixed(2), "growth", `at ${ours.name}, over ${fastest.name}`]]
  const absent = entries.filter(({ error }) => error).map(({ name }) => name)
  const remarks = [
    `of ${fastest.name}`,
    `runs: ${ratios.map((one) => one?.toFixed(2) ?? "failed").join(", ")}`,
    absent.length > 0 && `did not run: ${absent.join(", ")}`
  ]
  const against = remarks.filter(Boolean).join("; ")
  const rows = [[name, ratio.toFixed(2), target.ratio ? verdict(ratio, target.ratio) : "no target", against]]
  if (!target.statements) return rows
  const { statements } = ours.facts
  return [...rows, ["", String(statements), verdict(statements, target.statements), "statements in a round"]]
}

export const printSummary = (results) => {
  console.log("\nSummary")
  printRows(results.flatMap(summaryRows))
}

const fileOf = ({ url }) =>
  url
    .split("node_modules/")
    .at(-1)
    .replace(/^file:.*\/(?=benchmark\/)/, "")

/** Prints where a profile's samples fell, by function and by file. Waiting is left out. */
export const printProfile = (file) => {
  const { nodes, samples } = JSON.parse(readFileSync(file, "utf8"))
  const frames = new Map(nodes.map(({ id, callFrame }) => [id, callFrame]))
  const busy = samples.map((id) => frames.get(id)).filter(({ functionName }) => functionName !== "(idle)")
  const printTop = (title, length, label) => {
    const hits = new Map()
    for (const key of busy.map(label)) hits.set(key, (hits.get(key) ?? 0) + 1)
    const top = [...hits].toSorted((a, b) => b[1] - a[1]).slice(0, length)
    console.log(`\n${title}`)
    printRows(top.map(([key, count]) => [`${((100 * count) / busy.length).toFixed(1)}%`.padStart(5), key]))
  }
  printTop("Self time by function", 25, (frame) =>
    [frame.functionName || "(anonymous)", frame.url && `${fileOf(frame)}:${frame.lineNumber + 1}`].join("  ")
  )
  printTop("Self time by file", 12, (frame) => fileOf(frame) || frame.functionName)
  console.log(`\nThe profile is in ${file}`)
}
