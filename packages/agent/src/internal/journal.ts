import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Semaphore from "effect/Semaphore"
import type { Mutable } from "effect/Types"
import { Principal } from "effect-spec-agents"
import { Usage } from "effect-spec-agents/tools"
import type { AuditRecord } from "../AuditRepository.ts"
import type { Approval, RunRecord, RunState, Step, StoredMessage } from "../Records.ts"
import type { Repositories, RunChange, RunSnapshot, Scoped } from "../Repositories.ts"
import type { RunEvent, RunEventBody } from "../RunEvent.ts"
import { appendOrLog } from "./auditRecords.ts"
import type { Feed } from "./feed.ts"
import { Transcript } from "./transcript.ts"

/** How long a run stays its worker's without a word from it. */
export const leaseMillis = 6_000

// All runs beat at the same instants, so that a store can renew them together.
const beatMillis = leaseMillis / 3
const untilNextBeat = Effect.flatMap(Clock.currentTimeMillis, (now) => Effect.sleep(beatMillis - (now % beatMillis)))

/** What to store, and the events that tell of it. */
export interface Entry {
  readonly state?: Partial<Omit<RunState, "usage" | "subRuns">>
  readonly step?: Omit<Step, "index" | "createdAt">
  readonly message?: Omit<StoredMessage, "seq" | "runId" | "createdAt"> | undefined
  readonly started?: string | undefined
  readonly approvals?: ReadonlyArray<Approval>
  readonly useApproval?: string | undefined
  readonly events?: ReadonlyArray<RunEventBody>
  readonly audit?: ReadonlyArray<AuditRecord>
  /** Gives the run up, for any worker to resume. */
  readonly release?: boolean
}

const stateOf = ({ status, text, output, usage, subRuns, error, crashes }: RunState): RunState => {
  const state: Mutable<RunState> = { status, text, usage }
  if (output !== undefined) state.output = output
  if (subRuns) state.subRuns = subRuns
  if (error) state.error = error
  if (crashes) state.crashes = crashes
  return state
}

/**
 * A worker's copy of its run, and its only way to change the stored one. The copy changes only after the store has,
 * and nothing is announced before it is stored, but for deltas and progress, which ride on the next commit.
 * `LeaseLost` and `StoreError` leave as defects, so that no capability can swallow them by accident.
 */
export class Journal {
  run: RunRecord
  lastStep: Step | undefined
  readonly transcript: Transcript
  readonly approvals: Array<Approval>
  /** The audit records of the calls that wait for approval, by call id. They are stored with the pause. */
  readonly waiting: Map<string, ReadonlyArray<AuditRecord>> = new Map()
  readonly #store: Repositories
  readonly #user: Principal
  readonly #feed: Feed
  readonly #lock = Semaphore.makeUnsafe(1)
  #lastId: number
  #unsaved: Array<RunEvent> = []
  /** Events that arrive during a commit, and must not overtake its own. */
  #held: Array<RunEventBody> | undefined

  constructor(store: Repositories, user: Principal, snapshot: RunSnapshot, feed: Feed, lastId: number) {
    this.run = snapshot.run
    this.lastStep = snapshot.steps.at(-1)
    this.transcript = new Transcript(snapshot.messages, snapshot.started)
    this.approvals = [...snapshot.approvals]
    this.#store = store
    this.#user = user
    this.#feed = feed
    this.#lastId = lastId
  }

  get connection(): object | undefined {
    return this.#store.connection
  }

  asOwner<A, E>(operation: Scoped<A, E>): Effect.Effect<A> {
    return Effect.orDie(Effect.provideService(operation, Principal, this.#user))
  }

  #numbered(body: RunEventBody): RunEvent {
    return Object.assign({ id: ++this.#lastId }, body)
  }

  emit(body: RunEventBody): void {
    if (this.#held) return void this.#held.push(body)
    const event = this.#numbered(body)
    this.#unsaved.push(event)
    this.#feed.publish(event)
  }

  spend(usage: Usage): void {
    this.run = Object.assign({}, this.run, { usage: Usage.sum(this.run.usage, usage) })
  }

  /** Counts what a sub-run has spent since it was last counted. */
  spendAs(runId: string, total: Usage): void {
    const { [runId]: counted = Usage.zero, ...others } = this.run.subRuns ?? {}
    this.spend(
      Usage.sum(
        total,
        Record.map({ ...counted }, (tokens) => -tokens)
      )
    )
    this.run = { ...this.run, subRuns: { ...others, [runId]: total } }
  }

  /**
   * Writes an entry in the transaction under way. Call what it gives once that has committed. It leaves the run's state
   * and lease alone, since the heartbeat changes them from outside that transaction.
   */
  stage(entry: Omit<Entry, "state" | "release">): Effect.Effect<() => void> {
    return this.#write(entry, false)
  }

  #write(entry: Entry, withState: boolean): Effect.Effect<() => void> {
    return Effect.flatMap(Clock.currentTimeMillis, (createdAt) => {
      const { started, useApproval, approvals, audit } = entry
      // This runs twice a round, and V8 assigns many times faster than it spreads.
      const message =
        entry.message && Object.assign({ seq: this.transcript.nextSeq, runId: this.run.id, createdAt }, entry.message)
      const step = entry.step && Object.assign({ index: (this.lastStep?.index ?? 0) + 1, createdAt }, entry.step)
      const own = (entry.events ?? []).map((body) => this.#numbered(body))
      const saved = this.#unsaved.length
      const change: Mutable<RunChange> = { events: this.#unsaved.concat(own) }
      if (withState) {
        change.leaseUntil = entry.release ? 0 : createdAt + leaseMillis
        change.state = stateOf(entry.state ? Object.assign({}, this.run, entry.state) : this.run)
      }
      if (message) change.message = message
      if (step) change.step = step
      if (started) change.started = started
      if (approvals) change.approvals = approvals
      if (audit) change.audit = audit
      if (useApproval) change.useApproval = useApproval
      return Effect.as(this.asOwner(this.#store.runs.commit(this.run, change)), () => {
        if (entry.state) this.run = Object.assign({}, this.run, entry.state)
        this.lastStep = step ?? this.lastStep
        if (message) this.transcript.append(message)
        const used = this.approvals.findIndex(({ id }) => id === useApproval)
        if (used >= 0) this.approvals[used] = { ...this.approvals[used]!, status: "used" }
        this.approvals.push(...(approvals ?? []))
        this.#unsaved = this.#unsaved.slice(saved)
        for (const event of own) this.#feed.publish(event)
      })
    })
  }

  commit(entry: Entry): Effect.Effect<void> {
    const release = Effect.sync(() => {
      const held = this.#held ?? []
      this.#held = undefined
      for (const body of held) this.emit(body)
    })
    const write = Effect.suspend(() => {
      this.#held = []
      return Effect.map(this.#write(entry, true), (apply) => apply())
    })
    return this.#lock.withPermit(Effect.uninterruptible(Effect.ensuring(write, release)))
  }

  /** Keeps the run this worker's. It dies with `LeaseLost` once the run is not. */
  get heartbeat(): Effect.Effect<never> {
    return this.#store.runs.renew(this.run, leaseMillis).pipe(
      Effect.catchTag("StoreError", (error) => Effect.logWarning("A run's lease could not be renewed", error)),
      (renew) => this.asOwner(renew),
      (renew) => Effect.andThen(untilNextBeat, renew),
      Effect.forever
    )
  }

  /** Stores the records of attempts that have no result to commit them with. */
  audit(records: ReadonlyArray<AuditRecord>): Effect.Effect<void> {
    return Effect.forEach(records, (record) => appendOrLog(this.#store, record), { discard: true })
  }

  hasResult(callId: string): Effect.Effect<boolean> {
    return this.asOwner(this.#store.runs.hasResult(this.run.id, callId))
  }
}
