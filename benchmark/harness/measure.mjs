import { mkdirSync } from "node:fs"
import { availableParallelism } from "node:os"
import { join } from "node:path"
import { cases } from "../cases.mjs"
import { startChild } from "./child.mjs"
import { folder } from "./install.mjs"

// No key or tracing setting of the caller's reaches a contender.
const env = {
  PATH: process.env.PATH,
  PGPASSWORD: process.env.PGPASSWORD,
  NODE_ENV: "production",
  DO_NOT_TRACK: "1",
  LANGSMITH_TRACING: "false",
  MASTRA_AUTO_REFRESH_PROVIDERS: "false",
  MASTRA_OFFLINE: "true",
  MASTRA_TELEMETRY_DISABLED: "1",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  OTEL_SDK_DISABLED: "true"
}

// What has been started, newest last. An interrupted run leaves no database behind either.
const undo = []
const cleanUp = async () => {
  while (undo.length > 0) await undo.pop()()
}
let interrupted
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => (interrupted ??= cleanUp().finally(() => process.exit(130))))
}

const cleanly = async (work) => {
  try {
    return await work()
  } finally {
    await (interrupted ?? cleanUp())
  }
}

const start = async ({ module, settings, database, clock = "cpu" }, contender) => {
  await interrupted
  // Loaded late, since `pg` is installed with the peers.
  const made = database && (await (await import("./postgres.mjs")).createDatabase(process.env.DATABASE_URL))
  if (made) undo.push(made.drop)
  const worker = startChild(new URL("worker.mjs", import.meta.url), env)
  undo.push(worker.stop)
  const facts = await worker.ask("start", { module, settings: { ...settings, ...contender, url: made?.url } })
  return { worker, facts, early: await worker.ask("warmUp", clock) }
}

/** Does the step for each entry, with up to `width` under way at once. */
const sideBySide = (entries, width, step) => {
  const waiting = entries.values()
  const lane = async () => {
    for (const entry of waiting) await step(entry)
  }
  return Promise.all(Array.from({ length: width }, lane))
}

const fewestSamples = 5

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

const summarize = ({ samples, ...entry }, clock) => {
  if (entry.error) return entry
  const [cpu, wall] = [samples.map(({ cpu }) => cpu), samples.map(({ wall }) => wall)]
  const times = clock === "cpu" ? cpu : wall
  return { ...entry, time: median(times), min: Math.min(...times), max: Math.max(...times), cpu: median(cpu) }
}

const peersOf = (entries) => entries.slice(1).filter(({ error, aside }) => !error && !aside)

/** One run. It gives each contender a process, checks and warms it, then samples them in turns. */
const runOnce = (name, contenders) =>
  cleanly(async () => {
    const { target, clock = "cpu", samples = target ? 15 : fewestSamples } = cases[name]
    const running = contenders.map((contender) => ({ ...contender, contender, samples: [] }))
    const attempt = (entry, step) =>
      step().catch(({ message }) => {
        entry.error = message
        entry.failed = parseInt(process.versions.node) >= (entry.node ?? 0)
      })

    // Warming up is not measured, and CPU time steers it, so it may share the machine. Samples never do.
    const width = availableParallelism()
    await sideBySide(running, width, (entry) =>
      attempt(entry, async () => Object.assign(entry, await start(cases[name], entry.contender)))
    )
    // A peer four times slower than the fastest does not decide the ratio, so it is spared the long warm-up and sampling.
    const peers = target ? peersOf(running) : []
    const lead = Math.min(...peers.map(({ early }) => early))
    const warm = running.filter(({ error }) => !error)
    await sideBySide(warm, width, async (entry) => {
      entry.brief = peers.includes(entry) && entry.early > 4 * lead
      if (!entry.brief) await attempt(entry, async () => (entry.unsettled = !(await entry.worker.ask("settle", clock))))
    })
    // A shared machine's speed can change twofold from one second to the next, so a ratio takes many samples.
    for (let round = 0; round < samples; round++) {
      // Each round starts one contender later, so that none always follows the same one.
      for (const index of running.keys()) {
        const entry = running[(index + round) % running.length]
        if (entry.error || (entry.brief && round >= fewestSamples)) continue
        await attempt(entry, async () => entry.samples.push(await entry.worker.ask("sample", clock)))
      }
    }

    const entries = running.map((entry) => summarize(entry, clock))
    const [ours] = entries
    const [fastest] = peersOf(entries).toSorted((a, b) => a.time - b.time)
    return { entries, fastest, ratio: fastest && !ours.error ? ours.time / fastest.time : undefined }
  })

/**
 * Runs a case, and gives the run with the median ratio. Times are in milliseconds. Only the first run has the peers
 * that are over a quarter slower than the fastest, since they cannot decide the ratio.
 */
export const measure = async (name, times) => {
  const started = performance.now()
  const first = await runOnce(name, cases[name].contenders)
  const runs = [first]
  if (cases[name].target && first.ratio) {
    const close = peersOf(first.entries).filter(({ time }) => time <= 1.25 * first.fastest.time)
    const contenders = [first.entries[0], ...close].map(({ contender }) => contender)
    while (runs.length < times) runs.push(await runOnce(name, contenders))
  }
  const broken = runs.slice(1).find(({ entries }) => entries.some(({ error }) => error))
  const chosen = broken ?? runs.toSorted((a, b) => a.ratio - b.ratio)[runs.length >> 1]
  const entries = first.entries.map((entry) => chosen.entries.find(({ name }) => name === entry.name) ?? entry)
  return { ...chosen, name, entries, ratios: runs.map(({ ratio }) => ratio), took: performance.now() - started }
}

/** Profiles the case's first contender once it is warm, and gives the file's path. */
export const profile = (name) =>
  cleanly(async () => {
    const { contenders, clock = "cpu" } = cases[name]
    const { worker } = await start(cases[name], contenders[0])
    await worker.ask("settle", clock)
    mkdirSync(join(folder, "profiles"), { recursive: true })
    const file = join(folder, "profiles", `${name}.cpuprofile`)
    await worker.ask("profile", { file, clock })
    return file
  })
