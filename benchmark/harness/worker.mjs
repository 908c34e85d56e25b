// One contender's process. A case's `start` asserts its result and its guards, then gives:
//   run(count)      does the work that often. It returns `{ cpu }` if that was spent in another process
//   prepare(count)  optional: what must come before `run`, and is not timed
//   count           optional: the size of a sample, in place of what fits `sampleTime`
//   per             optional: how many of the case's units one piece of work holds
//   facts           optional: figures other than time
//   profile(file)   optional: in place of a profile of this process
import { writeFileSync } from "node:fs"
import { Session } from "node:inspector/promises"
import { answer } from "./child.mjs"

// In milliseconds.
const warmUpTime = { least: 2000, most: 5000 }
const sampleTime = 200
const profileTime = 4000

globalThis.fetch = (url) => {
  console.error(`A contender tried to fetch ${url?.url ?? url}. Nothing here may use the network.`)
  process.exit(1)
}

let job
let count

const cpuTime = () => {
  const { user, system } = process.cpuUsage()
  return (user + system) / 1000
}

const time = async (count) => {
  await job.prepare?.(count)
  const [cpu, wall] = [cpuTime(), performance.now()]
  const elsewhere = await job.run(count)
  return { cpu: cpuTime() - cpu, wall: performance.now() - wall, ...elsewhere }
}

answer({
  start: async ({ module, settings }) => {
    job = await (await import(`../cases/${module}.mjs`)).start(settings)
    return job.facts
  },

  // The compiler's threads count as CPU time, so this goes on until four turns in a row have set no record.
  warmUp: async (clock) => {
    count = job.count ?? 1
    const before = cpuTime()
    let [timed, best, steady] = [0, Infinity, 0]
    const spent = () => Math.max(timed, cpuTime() - before)
    while (spent() < (steady < 4 ? warmUpTime.most : warmUpTime.least)) {
      const took = (await time(count))[clock]
      timed += took
      steady = took / count < best * 0.95 ? 0 : steady + 1
      best = Math.min(best, took / count)
      count = job.count ?? Math.min(count * 4, Math.ceil((count * sampleTime) / took))
    }
  },

  sample: async () => {
    const { cpu, wall } = await time(count)
    const units = count * (job.per ?? 1)
    return { cpu: cpu / units, wall: wall / units }
  },

  profile: async ({ file, clock }) => {
    if (job.profile) return job.profile(file)
    const length = job.count ? job.count * 4 : Math.ceil((count * profileTime) / (await time(count))[clock])
    await job.prepare?.(length)
    const session = new Session()
    session.connect()
    await session.post("Profiler.enable")
    await session.post("Profiler.setSamplingInterval", { interval: 200 })
    await session.post("Profiler.start")
    await job.run(length)
    writeFileSync(file, JSON.stringify((await session.post("Profiler.stop")).profile))
  }
})
