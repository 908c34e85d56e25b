import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Record from "effect/Record"
import * as Struct from "effect/Struct"
import type { Mutable } from "effect/Types"
import { Principal } from "effect-spec-agents"
import { Usage } from "effect-spec-agents/tools"
import type { AuditRecord } from "../../records/AuditRepository.ts"
import type { Approval, RunRecord, RunState, Step, StoredMessage } from "../../records/Records.ts"
import type { Repositories, RunChange, RunSnapshot } from "../../records/Repositories.ts"
import type { Scoped } from "../../records/Scoped.ts"
import type { RunEvent, RunEventBody } from "../../RunEvent.ts"
import type { Spend } from "../../records/SpendRepository.ts"
import { appendOrLog } from "../call/auditRecords.ts"
import type { Feed } from "./feed.ts"
import { Transcript } from "../conversation/transcript.ts"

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
  readonly approvals?: ReadonlyArray<Approval>
  readonly useApproval?: string | undefined
  readonly events?: ReadonlyArray<RunEventBody>
  readonly audit?: ReadonlyArray<AuditRecord>
  readonly notices?: RunChange["notices"]
  readonly isLastWords?: boolean
  /** Gives the run up, for any worker to resume. */
  readonly release?: boolean
}

const stateOf = (run: RunState): RunState =>
  Struct.pick(run, ["status", "text", "output", "usage", "subRuns", "error", "handedOver", "crashes"])

/**
 * A worker's copy of its run, and its only way to change the stored one. The copy changes only after the store has,
 * and nothing is announced before it is stored, but for deltas and progress, which ride on the next commit.
 * `LeaseLost` and `StoreError` leave as defects, so that no capability can swallow them by accident.
 */
export class Journal {
  readonly run: Mutable<RunRecord>
  lastStep: Step | undefined
  readonly transcript: Transcript
  readonly approvals: Array<Approval>
  /** The audit records of the calls that wait for approval, by call id. They are stored with the pause. */
  readonly waiting: Map<string, ReadonlyArray<AuditRecord>> = new Map()
  readonly #store: Repositories
  readonly #user: Principal
  readonly #feed: Feed
  readonly #clock: Clock.Clock
  /** Closed by whoever waits for the commit under way. */
  readonly #idle = Latch.makeUnsafe(true)
  readonly #idPrefix = crypto.randomUUID().slice(0, 24)
  #idsGiven = 0
  #lastId: number
  #unsaved: Array<RunEvent> = []
  #owed: ReadonlyArray<Spend> = []
  /** Events that arrive during a commit, and must not overtake its own. */
  #held: Array<RunEventBody> | undefined

  constructor(
    store: Repositories,
    user: Principal,
    clock: Clock.Clock,
    snapshot: RunSnapshot,
    feed: Feed,
    lastId: number
  ) {
    this.run = { ...snapshot.run }
    this.lastStep = snapshot.steps.at(-1)
    this.transcript = new Transcript(snapshot.messages, snapshot.started)
    this.approvals = [...snapshot.approvals]
    this.#store = store
    this.#user = user
    this.#feed = feed
    this.#clock = clock
    this.#lastId = lastId
  }

  get connection(): object | undefined {
    return this.#store.connection
  }

  /** The number of the step that comes next. */
  get nextStep(): number {
    return (this.lastStep?.index ?? 0) + 1
  }

  /** An id for a record. Those of one worker differ only in their end, so they are neighbours in an index. */
  newId(): string {
    return this.#idPrefix + (++this.#idsGiven).toString(16).padStart(12, "0")
  }

  now(): number {
    return this.#clock.currentTimeMillisUnsafe()
  }

  asOwner<A, E>(operation: Scoped<A, E>): Effect.Effect<A> {
    return Effect.orDie(Effect.provideService(operation, Principal, this.#user))
  }

  #numbered(body: RunEventBody): RunEvent {
    return { id: ++this.#lastId, ...body }
  }

  emit(body: RunEventBody): void {
    if (this.#held) return void this.#held.push(body)
    const event = this.#numbered(body)
    this.#unsaved.push(event)
    this.#feed.publish(event)
  }

  spend(usage: Usage): void {
    this.run.usage = Usage.sum(this.run.usage, usage)
  }

  /** Has a model call's cost stored by the next commit, which spares the step a trip to the store. */
  owe(spend: Spend): void {
    this.#owed = [...this.#owed, spend]
  }

  /** Stores those costs now, where no commit may follow soon. It follows a failure, which its own must not hide. */
  payUp(): Effect.Effect<void> {
    const record = (spend: Spend) =>
      Effect.catchTag(this.#store.spend.record(spend), "StoreError", (error) =>
        Effect.logError("A model call's cost could not be stored", error, spend)
      )
    return Effect.suspend(() => {
      const owed = this.#owed
      this.#owed = []
      return this.asOwner(Effect.forEach(owed, record, { discard: true }))
    })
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
    this.run.subRuns = { ...others, [runId]: total }
  }

  /**
   * Writes an entry in the transaction under way. Call what it gives once that has committed. It leaves the run's state
   * and lease alone, since the heartbeat changes them from outside that transaction.
   */
  stage(entry: Omit<Entry, "state" | "release">): Effect.Effect<() => void> {
    return Effect.suspend(() => {
      const [change, apply] = this.#prepare(entry, this.now())
      return Effect.as(this.asOwner(this.#store.runs.commit(this.run, change)), apply)
    })
  }

  /**
   * Stores that a call has begun, and uses up its approval, in the transaction under way if there is one. Should that
   * roll back, the approval stays unused in the store until the run ends.
   */
  start(callId: string | undefined, approvalId: string | undefined): Effect.Effect<void> {
    if (callId === undefined && approvalId === undefined) return Effect.void
    const change = { ...(callId && { started: callId }), ...(approvalId && { useApproval: approvalId }) }
    const stored = Effect.suspend(() => this.asOwner(this.#store.runs.commit(this.run, change)))
    return Effect.uninterruptible(Effect.map(stored, () => this.#markUsed(approvalId)))
  }

  #markUsed(approvalId: string | undefined): void {
    const at = this.approvals.findIndex(({ id }) => id === approvalId)
    if (at >= 0) this.approvals[at] = { ...this.approvals[at]!, status: "used" }
  }

  /** The change that stores an entry, and what brings this copy up to date afterwards. */
  #prepare(entry: Entry, createdAt: number): readonly [change: RunChange, apply: () => void] {
    const { message, step, useApproval, approvals, audit, notices } = entry
    const saved = this.#unsaved.length
    const events = [...this.#unsaved, ...(entry.events ?? []).map((body) => this.#numbered(body))]
    const change: RunChange = {
      events,
      ...(message && { message: { seq: this.transcript.nextSeq, runId: this.run.id, createdAt, ...message } }),
      ...(step && { step: { index: this.nextStep, createdAt, ...step } }),
      ...(approvals && { approvals }),
      ...(audit && { audit }),
      ...(notices && { notices }),
      ...(entry.isLastWords && { isLastWords: true }),
      ...(useApproval && { useApproval })
    }
    const apply = () => {
      if (entry.state) Object.assign(this.run, entry.state)
      if (change.step) this.lastStep = change.step
      if (change.message) this.transcript.append(change.message)
      this.#markUsed(useApproval)
      if (approvals) this.approvals.push(...approvals)
      this.#unsaved = this.#unsaved.slice(saved)
      for (let at = saved; at < events.length; at++) this.#feed.publish(events[at]!)
    }
    return [change, apply]
  }

  /** One at a time, and to the end once it has begun. */
  commit(entry: Entry): Effect.Effect<void> {
    return Effect.uninterruptibleMask((restore) => {
      if (this.#held) {
        this.#idle.closeUnsafe()
        return Effect.andThen(restore(this.#idle.await), restore(this.commit(entry)))
      }
      const now = this.now()
      const [change, apply] = this.#prepare(entry, now)
      const [owed, held] = [this.#owed, [] as Array<RunEventBody>]
      const leaseUntil = entry.release ? 0 : now + leaseMillis
      const whole = { leaseUntil, state: { ...stateOf(this.run), ...entry.state }, spend: owed, ...change }
      this.#owed = []
      this.#held = held
      return Effect.onExit(this.asOwner(this.#store.runs.commit(this.run, whole)), (exit) => {
        this.#held = undefined
        if (exit._tag === "Success") apply()
        else this.#owed = owed.concat(this.#owed)
        for (const body of held) this.emit(body)
        this.#idle.openUnsafe()
        // A commit that seemed to fail may have gone through, so no other may carry its costs again.
        return exit._tag === "Success" ? Effect.void : this.payUp()
      })
    })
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
