import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Record from "effect/Record"
import type { Mutable } from "effect/Types"
import { Principal } from "effect-spec-agents"
import { Usage } from "effect-spec-agents/tools"
import type { AuditRecord } from "../../records/AuditRepository.ts"
import type { Approval, RunRecord, RunState, Step, StoredMessage } from "../../records/Records.ts"
import type { Repositories, RunChange, RunSnapshot, Scoped } from "../../records/Repositories.ts"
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
    this.run = Object.assign({}, snapshot.run)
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
    return Effect.orDie(Effect.withFiber(({ context }) => this.#scoped(operation, context)))
  }

  #scoped<A, E>(operation: Scoped<A, E>, context: Context.Context<never>): Effect.Effect<A, unknown> {
    return Context.getOrUndefined(context, Principal) === this.#user
      ? (operation as Effect.Effect<A, unknown>)
      : Effect.provideService(operation, Principal, this.#user)
  }

  /** A body is made for one event, so it takes its number in place. */
  #numbered(body: RunEventBody): RunEvent {
    const event = body as Mutable<RunEvent>
    event.id = ++this.#lastId
    return event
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

  /** The change that stores an entry, and what brings this copy up to date afterwards. */
  #prepare(entry: Entry, createdAt: number): readonly [change: Mutable<RunChange>, apply: () => void] {
    const { started, useApproval, approvals, audit } = entry
    const [saved, events] = [this.#unsaved.length, this.#unsaved.slice()]
    for (const body of entry.events ?? []) events.push(this.#numbered(body))
    const change: Mutable<RunChange> = { events }
    // This runs twice a round, and V8 assigns many times faster than it spreads.
    if (entry.message)
      change.message = Object.assign({ seq: this.transcript.nextSeq, runId: this.run.id, createdAt }, entry.message)
    if (entry.step) change.step = Object.assign({ index: this.nextStep, createdAt }, entry.step)
    if (started) change.started = started
    if (approvals) change.approvals = approvals
    if (audit) change.audit = audit
    if (useApproval) change.useApproval = useApproval
    const apply = () => {
      if (entry.state) Object.assign(this.run, entry.state)
      if (change.step) this.lastStep = change.step
      if (change.message) this.transcript.append(change.message)
      const used = useApproval ? this.approvals.findIndex(({ id }) => id === useApproval) : -1
      if (used >= 0) this.approvals[used] = { ...this.approvals[used]!, status: "used" }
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
      change.leaseUntil = entry.release ? 0 : now + leaseMillis
      change.state = entry.state ? Object.assign(stateOf(this.run), entry.state) : stateOf(this.run)
      const owed = (change.spend = this.#owed)
      this.#owed = []
      const held: Array<RunEventBody> = (this.#held = [])
      const written = Effect.withFiber(({ context }) =>
        this.#scoped(this.#store.runs.commit(this.run, change), context)
      )
      const ended = Effect.onExitPrimitive(written, (exit) => {
        this.#held = undefined
        if (exit._tag === "Success") apply()
        else this.#owed = owed.concat(this.#owed)
        for (const body of held) this.emit(body)
        this.#idle.openUnsafe()
        // A commit that seemed to fail may have gone through, so no other may carry its costs again.
        return exit._tag === "Success" ? undefined : this.payUp()
      })
      return Effect.orDie(ended)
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
