// Kills, freezes, cuts off, starves and redeploys a ledger app while its agent moves money, and then checks the ledger.
import { setTimeout as sleep } from "node:timers/promises"
import { parseArgs } from "node:util"
import { Store } from "effect-spec-agents/store"
import { checkBooks, checkOffice, openBooks } from "./books.ts"
import { Fleet, type Node } from "./fleet.ts"
import { serveScript } from "./loopbackModel.ts"
import { openMailbox } from "./mailbox.ts"
import { openOffice } from "./office.ts"
import { draw, transfersPerJob } from "./plan.ts"
import { startPostgres } from "./postgres.ts"
import { startSwitchboard } from "./switchboard.ts"
import { quantile, spread, until, within } from "./timing.ts"
import * as Troubles from "./troubles.ts"
import { type Blow, Workload } from "./workload.ts"
import { bundle, freePort, machine, temporaryFolder } from "./workspace.ts"

const flag = { type: "boolean", default: false } as const
const { seed, embedded, short, unshared, verbose } = parseArgs({
  options: { seed: { type: "string", default: "1" }, embedded: flag, short: flag, unshared: flag, verbose: flag }
}).values

// The first `lone` blows come one at a time, half way through a transfer, to time the takeover. The rest overlap.
const size = short
  ? { blows: embedded ? 6 : 10, lone: 2, calls: 100, restarts: 1, troubles: embedded ? 0 : 2, deploys: 1 }
  : { blows: 200, lone: embedded ? 2 : 10, calls: 2000, restarts: 5, troubles: embedded ? 10 : 40, deploys: 5 }
const pace = embedded ? { working: 4, open: 16, freezeOneIn: 20 } : { working: 9, open: 40, freezeOneIn: 5 }
const pastLease = 7000
const takeoverTarget = 10_000
const medianKillTarget = 3000

const began = performance.now()
const say = (line: string) => console.log(`${((performance.now() - began) / 1000).toFixed(0).padStart(4)} s  ${line}`)
say(`Seed ${seed}, ${embedded ? "one embedded process" : "three nodes on PostgreSQL"}, with a scripted model`)

const postgres = embedded ? undefined : await startPostgres()
const dataDir = temporaryFolder()
const database = postgres ? Store.layerPostgres(postgres) : Store.layerEmbedded({ dataDir })
await openBooks(database)

const ports = postgres && (await Promise.all([freePort(), freePort(), freePort()]))
const boards = await Promise.all(ports?.map(() => startSwitchboard(postgres!.url, 60_000)) ?? [])
const places = ports?.map((port, at) => ({ DATABASE_URL: boards[at]!.url, CLUSTER: `${port}` })) ?? [
  { DATA_DIR: dataDir }
]
const mailbox = await openMailbox()
const work = new Workload(seed)
const fleet: Fleet = new Fleet({
  program: await bundle(new URL("bank.ts", import.meta.url)),
  places: places.map((place) => ({ ...place, ...mailbox.environment, UNSHARED: unshared ? "1" : "" })),
  model: await serveScript((question) => work.script(question, () => fleet.isRunning(question.caller))),
  onResuming: (job) => work.resuming(job),
  log: (text) => verbose && process.stderr.write(text)
})

let requests = 0
const anyUrl = () => fleet.up[requests++ % fleet.up.length]?.url
const office = openOffice(anyUrl, () => work.keptWaiting === undefined)
const blows: Array<Blow> = []
let restarts = 0
const stage: Troubles.Stage = { fleet, work, anyUrl, boards }
const troubles: Array<Troubles.Breakage | "starvation"> = []
/** What was measured of the troubles that came alone. */
const findings: Array<string> = []

const isShortOfJobs = () => work.jobs.size * transfersPerJob < size.calls
setInterval(() => {
  const { open } = work
  // Past the planned number, a run is begun only so that a blow has something to hit.
  const isWanted = isShortOfJobs() || (open.length < pace.working && blows.length < size.blows)
  const hasRoom = open.length < pace.open && open.filter((job) => !job.orphanedBy).length < pace.working
  if (isWanted && hasRoom && fleet.up.length > 0) work.begin(anyUrl)
}, 20)

const strike = (node: Node, kind: Blow["kind"], isAlone: boolean) => {
  const blow: Blow = { kind, at: performance.now(), isAlone, takeovers: [] }
  blows.push(blow)
  work.orphan(node.name, blow)
  return kind === "SIGSTOP" ? fleet.freeze(node) : fleet.kill(node)
}

const loneBlow = async (kind: Blow["kind"]) => {
  const node = await Troubles.nodeHalfWay(stage)
  const thaw = strike(node, kind, true)
  const takenOver = () => until("a takeover", () => work.open.every((job) => !job.orphanedBy))
  // Nobody takes over from a frozen process that is the only one.
  await (thaw ? Promise.all([sleep(pastLease), postgres && takenOver()]).then(thaw) : takenOver())
}

const randomBlow = async (index: number) => {
  const pick = (label: string, limit: number) => draw(seed, `blow ${index} ${label}`, limit)
  await until("nodes to be up", () => fleet.up.length >= Math.min(2, places.length))
  // By design a run fails after five tries that get no further, so one on its last tries is spared.
  await until("a run on its last tries to go on", () => work.open.every(({ tries }) => tries < 4))

  const share = size.calls / (size.blows + 1)
  const mark = Math.max(work.handedOut + 1, Math.floor(share * index) + pick("call", Math.ceil(share)))
  work.allowance = mark + 2
  await until("a call to hit", () => work.handedOut >= mark)
  await sleep(pick("delay", 80))
  const node = fleet.up.find(({ name }) => name === work.latest) ?? fleet.up[pick("node", fleet.up.length)]
  if (!node) return
  const thaw = strike(node, pick("kind", pace.freezeOneIn) === 0 ? "SIGSTOP" : "SIGKILL", false)
  if (thaw) setTimeout(thaw, pastLease + pick("freeze", 2000))
}

/** Waits for the next call, and a little more. */
const midCall = async (label: string) => {
  const mark = work.handedOut + 1
  work.allowance = mark + 2
  await until("a call to hit", () => work.handedOut >= mark)
  await sleep(draw(seed, label, 80))
}

const restartDatabase = async () => {
  await midCall(`restart ${restarts++}`)
  await postgres!.crash()
}

const loneTroubles = async () => {
  const { held, lost } = await Troubles.loneStarvation(stage)
  troubles.push("starvation")
  findings.push(`A node whose pool was starved lost ${lost} of its ${held} runs`)
  for (const how of embedded ? [] : short ? (["drop"] as const) : (["cut", "failover", "drop"] as const)) {
    const time = await Troubles.loneBreakage(stage, how)
    troubles.push(how)
    findings.push(`Serving again after a lone ${how}: ${(time / 1000).toFixed(1)} s`)
  }
}

const kinds = embedded ? (["starvation"] as const) : (["cut", "failover", "drop", "starvation"] as const)
let randomTroubles = 0

const randomTrouble = async () => {
  await midCall(`trouble ${randomTroubles}`)
  const node = fleet.up.find(({ name }) => name === work.latest) ?? fleet.up[0]
  if (!node) return
  const kind = kinds[randomTroubles++ % kinds.length]!
  troubles.push(kind)
  if (kind === "starvation") Troubles.starve(node)
  else Troubles.breakConnections(stage, node, kind)
}

const storm = async () => {
  while (blows.length < size.lone) await loneBlow(blows.length % 2 === 0 ? "SIGKILL" : "SIGSTOP")
  // Without the shared transaction, the blows are enough to show that the check can fail.
  if (!unshared) await loneTroubles()
  while (blows.length < size.blows) {
    const isTimeFor = (count: number, of: number) =>
      (blows.length - size.lone) / (size.blows - size.lone) >= (count + 0.5) / of
    if (!unshared && isTimeFor(fleet.release - 1, size.deploys)) await Troubles.deploy(stage)
    if (postgres && isTimeFor(restarts, size.restarts)) await restartDatabase()
    if (!unshared && isTimeFor(randomTroubles, size.troubles)) await randomTrouble()
    await randomBlow(blows.length)
    if (blows.length % 10 === 0) say(`${blows.length} blows, ${work.handedOut} calls, ${work.open.length} runs open`)
  }
  work.allowance = Infinity
  await within("the last claim and firing to end", office.close())
  await until("the runs to end", () => !isShortOfJobs() && work.open.length === 0)
  await until("the workflows to end", () => work.letters.every(({ hasEnded }) => hasEnded))
  await within("the notifications to arrive", office.drained())
}

const stalls = await storm().then(
  () => [],
  (error: Error) => [error.message]
)
fleet.stop()
await until("the nodes to end", () =>
  [...fleet.lives.values()].every(({ child }) => child.signalCode !== null || child.exitCode !== null)
)

const books = await checkBooks(database, seed, [...work.jobs.keys()], work.letters)
const clerical = await checkOffice(database, office.claims, mailbox)
const faults = Object.entries({ ...books, ...clerical.faults, "nodes that ended by themselves": fleet.fallen, stalls })
const count = (kind: Blow["kind"]) => `${blows.filter((blow) => blow.kind === kind).length} ${kind}`
const takeovers = (holds: (blow: Blow) => boolean) => blows.filter(holds).flatMap((blow) => blow.takeovers)

say(`${count("SIGKILL")}, ${count("SIGSTOP")} and ${restarts} database restarts`)
const times = (...kinds: typeof troubles) => troubles.filter((kind) => kinds.includes(kind)).length
say(
  `Connections silenced ${times("failover", "drop")} times and cut ${times("cut")}, and ${times("starvation")} pools starved`
)
say(`${fleet.release - 1} deploys, through which ${work.letters.length} workflows waited`)
say(`${work.jobs.size * transfersPerJob} transfers in ${work.jobs.size} runs`)
say(`${office.claims.length} claims, ${clerical.firings} firings and ${mailbox.accepted.size} notifications`)
const afterKills = takeovers(({ isAlone, kind }) => isAlone && kind === "SIGKILL")
for (const [name, times] of Object.entries({
  "a lone SIGKILL": afterKills,
  "a lone SIGSTOP": takeovers(({ isAlone, kind }) => isAlone && kind === "SIGSTOP"),
  "overlapping blows": takeovers(({ isAlone }) => !isAlone)
})) {
  if (times.length > 0) say(`Takeover after ${name}: ${spread(times, "s")}`)
}
// Times depend on the machine, so they are reported and fail nothing.
const late = takeovers(({ isAlone }) => isAlone).filter((time) => time > takeoverTarget).length
if (postgres) say(`Takeover within 10 s of a lone blow: ${late === 0 ? "met" : `MISSED by ${late} runs`}`)
const isQuick = quantile(afterKills, 0.5) < medianKillTarget
if (postgres) say(`Median takeover under 3 s after a lone SIGKILL: ${isQuick ? "met" : "MISSED"}`)
for (const finding of findings) say(finding)
for (const [name, found] of faults) say(`${name}: ${found.length}  ${found.slice(0, 5).join(", ")}`)
say(machine())

const isSound = faults.every(([, found]) => found.length === 0)
const isMoneyWrong = books["transfers lost"].length + books["transfers repeated"].length > 0
say(isSound ? "The check passed." : "The check FAILED.")
if (unshared)
  say(`Without the shared transaction it must find money lost or repeated, and ${isMoneyWrong ? "did" : "did NOT"}.`)
process.exit((unshared ? isMoneyWrong && stalls.length === 0 : isSound) ? 0 : 1)
