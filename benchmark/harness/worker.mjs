// One contender's process. A case's `start` asserts its result and its guards, then gives:
//   run(count)      does the work that often. It returns `{ cpu }` if that was spent in another process
//   prepare(count)  optional: what must come before `run`, and is not timed
//   warmed()        optional: what comes between the warm-up and the first sample
//   count           optional: the size of a sample, in place of what fits `sampleTime`
//   cold            optional: the work is done in other processes, so there is no compiler to wait for
//   per             optional: how many of the case's units one piece of work holds
//   facts           optional: figures other than time
//   profile(file)   optional: in place of a profile of this process
import { writeFileSync } from "node:fs"
import { Session } from "node:inspector/promises"
import { answer } from "./child.mjs"

// In milliseconds.
const turnTime = 400
const sampleTime = 100
const profileTime = 4000
const steadyTime = 2000
const longestWarmUp = 10_000

globalThis.fetch = (url) => {
  console.error(`A contender tried to fetch ${url?.url ?? url}. Nothing here may use the network.`)
  process.exit(1)
}

let job
let count
let isSampling = false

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

const fit = (took) => (count = job.count ?? Math.min(count * 4, Math.ceil((count * sampleTime) / took)))

/** One turn of warming up. It gives its length, and the CPU time of one piece of work. */
const turn = async (clock) => {
  const before = cpuTime()
  let [timed, cpu, done] = [0, 0, 0]
  const length = () => Math.max(timed, cpuTime() - before)
  while (length() < turnTime) {
    const took = await time(count)
    timed += took[clock]
    cpu += took.cpu
    done += count
    fit(took[clock])
  }
  return { length: length(), each: cpu / done }
}

answer({
  start: async ({ module, settings }) => {
    job = await (await import(`../cases/${module}.mjs`)).start(settings)
    return job.facts
  },

  warmUp: async (clock) => {
    count = job.count ?? 1
    const first = await turn(clock)
    return (first.length < 2 * turnTime ? await turn(clock) : first).each
  },

  // V8 can go on optimizing an agent loop for many seconds, and its threads count as CPU time. This waits until the
  // turns have set no record for a while, and says whether that came about.
  settle: async (clock) => {
    let [best, steady, spent] = [Infinity, job.cold ? steadyTime : 0, 0]
    while (steady < steadyTime && spent < longestWarmUp) {
      const { length, each } = await turn(clock)
      steady = each < best * 0.97 ? 0 : steady + length
      best = Math.min(best, each)
      spent += length
    }
    return steady >= steadyTime
  },

  sample: async (clock) => {
    if (!isSampling && job.warmed) {
      await job.warmed()
      fit((await time(count))[clock])
    }
    isSampling = true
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
