import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import { ApprovalRequired } from "effect-spec-agents"
import type { CallHooks, GateRequest, KeptChange } from "#kernel"
import type { Approval } from "../../records/Records.ts"
import { answers, type Question } from "../approval/approvals.ts"
import { shownOf } from "../approval/previews.ts"
import type { Trail } from "./trail.ts"

/** How far one try at a call has come. */
export type CallState<A> =
  /** It has not passed the gate, and has changed nothing. */
  | { readonly _tag: "Checking" }
  /** It was stopped for want of an approval. `stale` is one that showed other changes than the call now makes. */
  | { readonly _tag: "Asking"; readonly question: Question; readonly stale?: Approval }
  /** It was stopped because it is another call's turn. */
  | { readonly _tag: "Held" }
  /** It has passed the gate. A failure undoes whatever it has done. */
  | { readonly _tag: "Open"; readonly isShared: boolean }
  /** It is doing what no rollback undoes. */
  | { readonly _tag: "Started" }
  /** It has done that, and only its result is missing. */
  | { readonly _tag: "Written" }
  /** Its result is stored in its transaction, whose commit is not yet confirmed. */
  | { readonly _tag: "Committing"; readonly result: A; readonly otherwise: CallState<A> }
  | { readonly _tag: "Done"; readonly result: A; readonly isStored: boolean }
  /** It failed, and may have written. */
  | { readonly _tag: "InDoubt" }

/** Where a call's records are kept: with its run, or else under its caller's key. */
export interface Ledger<A> {
  /** The store's connection. A call whose transaction is on it is `shared`, and its records commit with its write. */
  readonly connection: object | undefined
  /** Whether the owner must approve a call that needs no other approver. */
  readonly asksOwner: boolean
  /** The approvals that may answer for this call. */
  readonly approvals: Effect.Effect<ReadonlyArray<Approval>>
  /** Takes what the call needs to go on. `false` where that is another call's. */
  readonly claim: (approval: Approval | undefined, isShared: boolean) => Effect.Effect<boolean>
  /** Stores that the call has begun, where its result cannot commit with its write. */
  readonly start: Effect.Effect<void>
  /** Stores its result in its transaction. */
  readonly finish: (result: A) => Effect.Effect<void>
  /** Whether that transaction has committed, where the store can tell. */
  readonly isFinished?: Effect.Effect<boolean>
}

export interface GateOptions {
  readonly readOnly: boolean
  /** Whether an approval holds only if the write does what it showed. */
  readonly comparesChanges: boolean
  /** Whether an earlier try has started it. */
  readonly isStarted?: boolean
}

const saysUnknown = ({ reasons }: Cause.Cause<unknown>) =>
  reasons.some(
    (it) => Cause.isFailReason(it) && Predicate.hasProperty(it.error, "code") && it.error.code === "outcome_unknown"
  )

/** The one gate. It joins one try at a call, in a run or not, to its approval, its records and its audit trail. */
export class Gate<A> {
  state: CallState<A>
  readonly #ledger: Ledger<A>
  readonly #trail: Trail
  readonly #options: GateOptions
  /** What let the call through. */
  #pass: { readonly question: Question | undefined; readonly approval: Approval | undefined } | undefined
  #isShared = false
  /** Set once the start is stored outside the call's transaction, so that it holds when that is tried again. */
  #isStartKept = false

  constructor(ledger: Ledger<A>, trail: Trail, options: GateOptions) {
    this.state = { _tag: options.isStarted ? "Started" : "Checking" }
    this.#ledger = ledger
    this.#trail = trail
    this.#options = options
  }

  get hooks(): CallHooks<A> & { readonly gate: NonNullable<CallHooks["gate"]> } {
    return {
      gate: (request, connection) => this.#open(request, connection),
      onChanges: this.#options.comparesChanges ? (changes) => this.#compare(changes) : undefined,
      onStart: (connection) => {
        this.#isShared = this.#shares(connection)
        return Effect.andThen(this.#become({ _tag: "Started" }), this.#start())
      },
      onSubject: (subject, isCreated) => this.#trail.about(subject, isCreated),
      onServed: this.#become({ _tag: "Written" }),
      beforeCommit: (result) => this.#finish(result)
    }
  }

  /** Stops the call for want of this approval. */
  ask(question: Question, stale?: Approval): Effect.Effect<never, ApprovalRequired> {
    const asking = this.#become({ _tag: "Asking", question, ...(stale && { stale }) })
    return Effect.andThen(asking, Effect.fail(new ApprovalRequired()))
  }

  /** Runs the call, and works out from its end what became of it. */
  watch<E, R>(call: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.onExit(call, (exit) =>
      Exit.isSuccess(exit)
        ? this.#become({ _tag: "Done", result: exit.value, isStored: this.state._tag === "Committing" })
        : Effect.flatMap(this.#afterFailure(exit.cause), (state) => this.#become(state))
    )
  }

  #become(state: CallState<A>): Effect.Effect<void> {
    return Effect.sync(() => void (this.state = state))
  }

  #shares(connection: object | undefined): boolean {
    return connection !== undefined && connection === this.#ledger.connection
  }

  #open({ arguments: decoded, fixed, needs }: GateRequest, connection: object | undefined): Effect.Effect<boolean> {
    return Effect.gen({ self: this }, function* () {
      const [ledger, { readOnly, comparesChanges }] = [this.#ledger, this.#options]
      const args = yield* decoded
      const decider = needs ?? (ledger.asksOwner ? "owner" : undefined)
      const question: Question | undefined = decider && { decider, arguments: args, fixed }
      const isShared = (this.#isShared = this.#shares(connection))
      this.#trail.reachedGate(args)

      // What was claimed outside the transaction is still claimed when that is tried again.
      if (isShared || !this.#pass || !Equal.equals(this.#pass.question, question)) {
        const approval = question && (yield* ledger.approvals).find((one) => answers(one, question))
        if (question && !approval) return yield* Effect.as(this.#become({ _tag: "Asking", question }), false)
        if (!(yield* ledger.claim(approval, isShared))) return yield* Effect.as(this.#become({ _tag: "Held" }), false)
        this.#pass = { question, approval }
        if (approval) this.#trail.approval = approval
      }
      // A call that may yet turn out to differ from its preview has not begun.
      if (!isShared && !(comparesChanges && question && connection)) yield* this.#start()
      this.state = connection === undefined && !readOnly ? { _tag: "Started" } : { _tag: "Open", isShared }
      return true
    })
  }

  #start(): Effect.Effect<void> {
    if (this.#isStartKept) return Effect.void
    this.#isStartKept = !this.#isShared
    return this.#ledger.start
  }

  #compare(changes: ReadonlyArray<KeptChange>): Effect.Effect<void, ApprovalRequired> {
    const { question, approval } = this.#pass ?? {}
    if (!question || !approval) return Effect.void
    const shown = approval.rehearsed?.[0]?.changes
    if (!shown || !Equal.equals(shownOf(shown), shownOf(changes))) return this.ask(question, approval)
    return this.#isShared ? Effect.void : this.#start()
  }

  #finish(result: A): Effect.Effect<void> {
    const { state } = this
    if (this.#options.readOnly) return Effect.void
    if (!this.#isShared) return state._tag === "Open" ? this.#become({ _tag: "Started" }) : Effect.void
    const otherwise = state._tag === "Committing" ? state.otherwise : state
    return Effect.andThen(this.#ledger.finish(result), this.#become({ _tag: "Committing", result, otherwise }))
  }

  #afterFailure(cause: Cause.Cause<unknown>): Effect.Effect<CallState<A>> {
    const [{ state }, { isFinished }] = [this, this.#ledger]
    const judged = (state: CallState<A>, isUnknown: boolean): CallState<A> => {
      const isBrokenOff = state._tag === "Started" && !cause.reasons.every(Cause.isFailReason)
      return state._tag !== "Written" && (isUnknown || isBrokenOff) ? { _tag: "InDoubt" } : state
    }
    if (state._tag !== "Committing") return Effect.succeed(judged(state, saysUnknown(cause)))
    if (!isFinished) return Effect.succeed(judged(state.otherwise, saysUnknown(cause)))
    // An interruption or a lost connection can hide a commit that went through. The store knows.
    return Effect.map(isFinished, (isStored) =>
      isStored
        ? { _tag: "Done", result: state.result, isStored }
        : judged(state.otherwise, state.otherwise._tag !== "Open" && saysUnknown(cause))
    )
  }
}
