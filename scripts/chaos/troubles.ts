// What befalls nodes that stay alive: broken connections, a starved pool, and a deploy.
import { setTimeout as sleep } from "node:timers/promises"
import type { Order } from "./bank.ts"
import type { AnyUrl } from "./customer.ts"
import type { Fleet, Node } from "./fleet.ts"
import { starvedMillis } from "./plan.ts"
import type { Switchboard } from "./switchboard.ts"
import { until } from "./timing.ts"
import type { Workload } from "./workload.ts"

export type Breakage = "failover" | "drop" | "cut"

export interface Stage {
  readonly fleet: Fleet
  readonly work: Workload
  readonly anyUrl: AnyUrl
  /** Each place's way to the database. The embedded store has none. */
  readonly boards: ReadonlyArray<Switchboard>
}

const lettersPerDeploy = 3

const order = (node: Node, what: Order) => node.child.send(what)
const allUp = ({ fleet }: Stage) => until("all nodes to be up", () => fleet.isWhole)
const jobsOf = ({ work }: Stage, node: Node) => work.open.filter((job) => job.holder === node.name && job.isWorking)

const busyNode = async (stage: Stage): Promise<Node> => {
  await allUp(stage)
  const find = () => stage.fleet.up.find((node) => jobsOf(stage, node).length > 0)
  await stage.work.trickleUntil("a run to be under way", find)
  return find() ?? busyNode(stage)
}

/** A node that has been made to stop half way through a transfer. */
export const nodeHalfWay = async (stage: Stage): Promise<Node> => {
  const node = await busyNode(stage)
  delete node.isHolding
  order(node, "hold")
  await stage.work.trickleUntil("a transfer to be half done", () => node.isHolding || jobsOf(stage, node).length === 0)
  return node.isHolding ? node : nodeHalfWay(stage)
}

export const breakConnections = ({ boards }: Stage, node: Node, how: Breakage): void =>
  how === "cut" ? boards[node.place]!.cut() : boards[node.place]!.silence(how)

/** Breaks a node's connections under a transfer. It gives the time until its runs have gone on and it is healthy. */
export const loneBreakage = async (stage: Stage, how: Breakage): Promise<number> => {
  const node = await nodeHalfWay(stage)
  const [began, hit] = [performance.now(), jobsOf(stage, node).map((job) => ({ job, results: job.results }))]
  breakConnections(stage, node, how)
  await stage.work.trickleUntil("the runs of a node that was cut off", () =>
    hit.every(({ job, results }) => job.results > results || !job.isWorking)
  )
  let isHealthy = false
  const ask = setInterval(
    () =>
      fetch(`${node.url}/health`).then(
        ({ ok }) => (isHealthy ||= ok),
        () => {}
      ),
    250
  )
  await until("a node that was cut off to be healthy", () => isHealthy).finally(() => clearInterval(ask))
  return performance.now() - began
}

export const starve = (node: Node): void => void order(node, "starve")

/** Starves a node's pool for longer than a lease. It gives how many runs the node had, and how many it lost. */
export const loneStarvation = async (stage: Stage): Promise<{ readonly held: number; readonly lost: number }> => {
  const node = await busyNode(stage)
  const held = jobsOf(stage, node)
  starve(node)
  await sleep(starvedMillis)
  return { held: held.length, lost: held.filter((job) => job.holder !== node.name && job.isWorking).length }
}

/** Replaces each node in turn with the next release, while workflows wait for an answer and a run for an approval. */
export const deploy = async (stage: Stage): Promise<void> => {
  const { fleet, work, anyUrl } = stage
  await allUp(stage)
  const waiting = (work.keptWaiting = new Set())
  const letters = Array.from({ length: lettersPerDeploy }, () => work.beginLetter(anyUrl, fleet.release))
  await until("workflows to wait", () => letters.every((name) => waiting.has(name)))
  await work.trickleUntil("a run to wait", () => [...waiting].some((name) => work.jobs.has(name)))

  fleet.release++
  for (const node of fleet.up) {
    fleet.retire(node)
    await work.trickleUntil("a node to stop on SIGTERM", () => node.state === "dead")
    await allUp(stage)
  }
  work.keptWaiting = undefined
}
