import { type ChildProcess, fork } from "node:child_process"
import type { Report } from "./bank.ts"
import { atExit } from "./workspace.ts"

/** One life of a node. */
export interface Node {
  readonly name: string
  readonly child: ChildProcess
  /** Which of the `places` it has. */
  readonly place: number
  state: "starting" | "up" | "frozen" | "stopping" | "dead"
  url?: string
  isHolding?: true
}

export interface FleetOptions {
  readonly program: string
  /** Each node's own environment. */
  readonly places: ReadonlyArray<Record<string, string>>
  readonly model: (name: string) => Record<string, string>
  readonly onResuming: (job: string) => void
  /** Takes all that the nodes print. */
  readonly log: (text: string) => void
}

/** Keeps a process in each place, as a supervisor would. */
export class Fleet {
  readonly lives = new Map<string, Node>()
  /** Nodes that had started, and ended without being killed. */
  readonly fallen: Array<string> = []
  /** The version of the app that a node gets when it starts. */
  release = 1
  readonly #options: FleetOptions
  #isStopped = false

  constructor(options: FleetOptions) {
    this.#options = options
    atExit(() => this.stop())
    for (const place of options.places.keys()) this.#start(place)
  }

  get up(): ReadonlyArray<Node> {
    return [...this.lives.values()].filter(({ state }) => state === "up")
  }

  get isWhole(): boolean {
    return this.up.length === this.#options.places.length
  }

  /** A node goes on with runs before it listens. */
  isRunning(name: string): boolean {
    return ["starting", "up", "stopping"].includes(this.lives.get(name)!.state)
  }

  #start(place: number): void {
    const { program, places, model, onResuming, log } = this.#options
    const name = `node-${this.lives.size}`
    const env = { ...places[place], ...model(name), RELEASE: `${this.release}` }
    // No life is long enough for optimising the embedded store's WebAssembly to pay.
    const child = fork(program, { env, execArgv: ["--liftoff-only"], silent: true })
    const node: Node = { name, child, place, state: "starting" }
    this.lives.set(name, node)
    for (const output of [child.stdout!, child.stderr!]) output.on("data", (text) => log(`${name} ${text}`))
    child.on("message", (report: Report) => {
      if ("resuming" in report) onResuming(report.resuming)
      else Object.assign(node, report, node.state === "starting" && "url" in report && { state: "up" })
    })
    child.on("exit", () => {
      // One that starts while the database is down is meant to give up.
      if (node.state === "up") this.fallen.push(name)
      node.state = "dead"
      if (!this.#isStopped) this.#start(place)
    })
  }

  kill(node: Node): void {
    node.state = "dead"
    node.child.kill("SIGKILL")
  }

  /** Asks it to stop, as a deploy does. */
  retire(node: Node): void {
    node.state = "stopping"
    node.child.kill("SIGTERM")
  }

  /** Gives the way to thaw it. */
  freeze(node: Node): () => void {
    node.state = "frozen"
    node.child.kill("SIGSTOP")
    return () => {
      if (node.child.kill("SIGCONT")) node.state = "up"
    }
  }

  stop(): void {
    this.#isStopped = true
    for (const node of this.lives.values()) this.kill(node)
  }
}
