// One contender's process. A case's `start` asserts its result and its guards, then gives:
//   run(count)      does the work that often. It returns `{ cpu }` if that was spent in another process
//   prepare(count)  optional: what must come before `run`, and is not timed
//   count           optional: the size of a sample, in place of what fits `sampleTime`
//   cold            optional: each piece of work has a new process, so there is no compiler to wait for
//   per             optional: how many of the case's units one piece of work holds
//   facts           optional: figures other than time
//   profile(file)   optional: in place of a profile of this process
import { writeFileSync } from "node:fs"
import { Session } from "node:inspector/promises"
import { answer } from "./child.mjs"

// In milliseconds.
const turnTime = 500
const sampleTime = 150
const profileTime = 4000

const steadyTurns = 5
const mostTurns = 30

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

/** One turn of warming up. It fits `count` to a sample, and gives the time of one piece of work. */
const turn = async (clock) => {
  const before = cpuTime()
  let [timed, done] = [0, 0]
  while (Math.max(timed, cpuTime() - before) < turnTime) {
    const took = (await time(count))[clock]
    timed += took
    done += count
    count = job.count ?? Math.min(count * 4, Math.ceil((count * sampleTime) / took))
  }
  return timed / done
}

answer({
  start: async ({ module, settings }) => {
    job = await (await import(`../cases/${module}.mjs`)).start(settings)
    return job.facts
  },

  warmUp: async (clock) => {
    count = job.count ?? 1
    await turn(clock)
    return turn(clock)
  },

  // V8 can go on optimizing an agent loop for many seconds, and its threads count as CPU time. This waits until several
  // turns in a row have set no record, and says whether that came about.
  settle: async (clock) => {
    let [best, steady] = [Infinity, job.cold ? steadyTurns : 0]
    for (let turns = 0; steady < steadyTurns && turns < mostTurns; turns++) {
      const took = await turn(clock)
      steady = took < best * 0.97 ? 0 : steady + 1
      best = Math.min(best, took)
    }
    return steady === steadyTurns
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
