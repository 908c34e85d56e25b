import { setTimeout as sleep } from "node:timers/promises"
import { type AnyUrl, attend, correspond } from "./customer.ts"
import type { Piece, Question } from "./loopbackModel.ts"
import { clerkReply } from "./office.ts"
import { approvalAbove, type Letter, transfersOf } from "./plan.ts"
import { until } from "./timing.ts"

/** A run, as the model and its customer see it. */
export interface Job {
  /** The node that last asked the model about it. */
  holder?: string
  /** Whether it is known to need a worker: it is neither at its end nor at an approval. */
  isWorking: boolean
  /** The blow that took its worker, until another goes on. */
  orphanedBy?: Blow | undefined
  results: number
  handedOut: number
  /** Resumptions since its last new result. */
  tries: number
  triedAt?: number
  hasEnded: boolean
}

export interface Blow {
  readonly kind: "SIGKILL" | "SIGSTOP"
  readonly at: number
  /** Whether nothing else went wrong until its runs had gone on. */
  readonly isAlone: boolean
  /** For each run that it stopped, the time until another process asked the model about it. */
  readonly takeovers: Array<number>
}

/** The runs, and the script of their model. It hands out calls no faster than `allowance` lets it. */
export class Workload {
  readonly jobs = new Map<string, Job>()
  readonly letters: Array<Letter & { hasEnded: boolean }> = []
  /** While it is set, nobody decides or answers. It holds those who have been asked. */
  keptWaiting: Set<string> | undefined
  allowance = 0
  /** How many different transfers the model has asked for. */
  handedOut = 0
  /** The node that was handed the latest. */
  latest = ""
  readonly #seed: string

  constructor(seed: string) {
    this.#seed = seed
  }

  get open(): ReadonlyArray<Job> {
    return [...this.jobs.values()].filter(({ hasEnded }) => !hasEnded)
  }

  begin(anyUrl: AnyUrl): void {
    const name = `job-${this.jobs.size}`
    const job: Job = { isWorking: true, results: 0, handedOut: 0, tries: 0, hasEnded: false }
    this.jobs.set(name, job)
    void attend(name, anyUrl, () => this.#mayReply(name)).then(() => (job.hasEnded = true))
  }

  beginLetter(anyUrl: AnyUrl, release: number): string {
    const letter = { name: `letter-${this.letters.length}`, release, hasEnded: false }
    this.letters.push(letter)
    void correspond(letter.name, anyUrl, () => this.#mayReply(letter.name)).then(() => (letter.hasEnded = true))
    return letter.name
  }

  #mayReply(name: string): boolean {
    return this.keptWaiting?.add(name) === undefined
  }

  /** Lets calls through one at a time, until the condition holds. */
  trickleUntil(what: string, holds: () => unknown): Promise<void> {
    return until(what, () => holds() || void (this.allowance = Math.max(this.allowance, this.handedOut + 1)))
  }

  /** Several nodes may set about one resumption. A new one cannot come before the last one's lease is out. */
  resuming(name: string): void {
    const [job, now] = [this.jobs.get(name), performance.now()]
    if (!job) return
    if (job.tries === 0 || now - job.triedAt! > 4000) Object.assign(job, { tries: job.tries + 1, triedAt: now })
  }

  orphan(node: string, blow: Blow): void {
    for (const job of this.open) if (job.holder === node && job.isWorking) job.orphanedBy ??= blow
  }

  /** Makes each transfer in turn. It asks again after a plain failure, and never after `outcome_unknown`. */
  async *script(question: Question, isRunning: () => boolean): AsyncIterable<Piece> {
    const { caller, prompt, results, isGone } = question
    const job = this.jobs.get(prompt)
    if (!job) return yield clerkReply(question) ?? prompt
    const index = results.filter((result) => /"moved"|outcome_unknown/.test(result)).length
    const transfer = transfersOf(this.#seed, prompt)[index]
    if (isRunning()) {
      if (job.holder !== caller) job.orphanedBy?.takeovers.push(performance.now() - job.orphanedBy.at)
      Object.assign(job, { holder: caller, orphanedBy: undefined, isWorking: transfer !== undefined })
    }
    if (results.length > job.results) Object.assign(job, { results: results.length, tries: 0 })
    if (!transfer) return yield "Done."

    yield "Next: "
    // A resumed run does not queue, or the wait itself would use up its tries.
    while ((!isRunning() || (this.handedOut >= this.allowance && job.tries === 0)) && !isGone()) await sleep(5)
    if (isGone()) return
    // It has thawed, and nobody took the run from it.
    if (job.holder === caller) job.orphanedBy = undefined
    if (index === job.handedOut) {
      job.handedOut++
      this.handedOut++
      this.latest = caller
    }
    if (transfer.amount > approvalAbove) Object.assign(job, { isWorking: false, orphanedBy: undefined })
    yield { tool: "transfer", arguments: transfer }
  }
}
