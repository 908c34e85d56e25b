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

/** Gives each contender a process, checks and warms it, then samples them in turns. Times are in milliseconds. */
export const measure = (name) =>
  cleanly(async () => {
    const { contenders, target, clock = "cpu", samples = target?.ratio ? 41 : 7 } = cases[name]
    const running = contenders.map((contender) => ({ ...contender, samples: [] }))
    const attempt = (entry, step) =>
      step().catch(({ message }) => {
        entry.error = message
        entry.failed = parseInt(process.versions.node) >= (entry.node ?? 0)
      })

    // Warming up is not measured, and where CPU time steers it, it may share the machine. Samples never do.
    const width = clock === "cpu" ? availableParallelism() : 1
    await sideBySide(running, width, (entry) =>
      attempt(entry, async () => Object.assign(entry, await start(cases[name], contenders[running.indexOf(entry)])))
    )
    // A peer five times slower than the fastest does not decide the ratio, so it is spared the long warm-up and sampling.
    const peers = target ? running.slice(1).filter(({ error, aside }) => !error && !aside) : []
    const lead = Math.min(...peers.map(({ early }) => early))
    const warm = running.filter(({ error }) => !error)
    await sideBySide(warm, width, async (entry) => {
      entry.brief = peers.includes(entry) && entry.early > 5 * lead
      if (!entry.brief) await attempt(entry, async () => (entry.unsettled = !(await entry.worker.ask("settle", clock))))
    })
    // A shared machine's speed can change twofold from one second to the next, so a ratio takes many samples.
    for (let round = 0; round < samples; round++) {
      // Each round starts one contender later, so that none always follows the same one.
      for (const index of running.keys()) {
        const entry = running[(index + round) % running.length]
        if (entry.error || (entry.brief && round >= fewestSamples)) continue
        await attempt(entry, async () => entry.samples.push(await entry.worker.ask("sample")))
      }
    }

    const entries = running.map((entry) => summarize(entry, clock))
    const [ours, ...others] = entries
    const [fastest] = others.filter(({ error, aside }) => !error && !aside).toSorted((a, b) => a.time - b.time)
    return { name, entries, fastest, ratio: fastest && !ours.error ? ours.time / fastest.time : undefined }
  })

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
