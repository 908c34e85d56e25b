import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Schema from "effect/Schema"
import { ApprovalRequired, type CurrentPrincipal, NotPermitted, PreconditionFailed } from "effect-spec-agents"
import { digestOf, errorOf, type Failure, outcomeUnknown, type Write } from "#kernel"
import type { Approval } from "../../records/Records.ts"
import type { Repositories } from "../../records/Repositories.ts"
import { ownerOf } from "../../records/Scoped.ts"
import { orInternal } from "../../specs/storeSpecs.ts"
import { answers, approvedArguments, newApproval, type Question, visible } from "../approval/approvals.ts"
import { rehearsedCall } from "../approval/previews.ts"
import { appendOrLog } from "./auditRecords.ts"
import { Gate } from "./gate.ts"
import { requireSameRequest } from "./keys.ts"
import { keepsApprovals, makeRequestLedger } from "./requestLedger.ts"
import type { Trail } from "./trail.ts"

// A call outside a run cannot pause. It is refused with its approval's id, and its caller sends it again.

export interface Answer {
  readonly output: Schema.JsonObject
  /** `stored` with its write and its audit record, or `replayed` from an earlier call with its key. */
  readonly how: "stored" | "made" | "replayed"
}

const pollInterval = "50 millis"

const denied = (message: string) => new PreconditionFailed({ status: 403, code: "denied", message })

/** What a call is told of an approval that does not let it pass. */
const refusalOf = (approval: Approval, { definition }: Write) => {
  const { id, status, decision, fixed } = approval
  if (status === "denied") return denied(`The call was denied${decision?.reason ? `: ${decision.reason}` : "."}`)
  if (status === "approved") {
    const changed = JSON.stringify(visible(definition.mask(approvedArguments(approval)), fixed))
    return denied(`The call was approved only with other arguments. To go on, send these: ${changed}`)
  }
  const message = "This call needs approval. Send it again once it is approved."
  return new ApprovalRequired({ message, approvalId: id })
}

/** Stores the question, unless it is there already, and gives the approval that stands for it. */
const ask = Effect.fnUntraced(function* ({ approvals }: Repositories, write: Write, question: Question) {
  const { definition, principal, mounted } = write
  const callId = yield* digestOf(definition.name, question.decider, question.arguments)
  const shown = definition.previews && { rehearsed: [yield* rehearsedCall(definition, yield* mounted!.rehearse)] }
  const approval = yield* newApproval(definition, { owner: ownerOf(principal), callId }, { ...question, ...shown })
  return yield* approvals.ask(approval)
})

/** Tries the call once. It gives nothing where the call must be looked at afresh, since another came in between. */
const attempt = Effect.fnUntraced(function* (store: Repositories, write: Write, trail: Trail, isResumed: boolean) {
  const { definition, mounted } = write
  const ledger = makeRequestLedger(store, write, trail, isResumed)
  const comparesChanges = definition.previews && definition.approval !== undefined && keepsApprovals(write)
  const gate = new Gate(ledger, trail, { readOnly: false, comparesChanges, isStarted: isResumed })

  const closed = Effect.onExit(gate.watch(write.dispatch(gate.hooks)), (exit) => {
    const { _tag } = gate.state
    // A defect that the kernel passes on comes from an app without transactions, whose caller is free to try again.
    const isDefect =
      Exit.isFailure(exit) && Exit.hasDies(exit) && errorOf(exit.cause) === undefined && !definition.callsOutside
    trail.mayHaveWritten = _tag === "Written" || (_tag === "InDoubt" && !isDefect)
    // The key stays with a call that may have written, and with an intent.
    const keepsKey = trail.mayHaveWritten || (_tag === "Started" && definition.callsOutside)
    return ledger.close(gate.state, keepsKey)
  })
  // A call that is not on the store's connection goes on when its caller leaves, so that its key gets its answer.
  const isShared = mounted?.connection !== undefined && mounted.connection === store.connection
  const leased = Effect.acquireUseRelease(
    Effect.forkChild(ledger.renewLease),
    () => (isShared ? closed : Effect.uninterruptible(closed)),
    Fiber.interrupt
  )
  const exit = yield* Effect.exit(mounted?.key ? leased : closed)

  const { state } = gate
  if (state._tag === "Done") return { output: state.result, how: state.isStored ? "stored" : "made" } satisfies Answer
  if (state._tag === "Held") return undefined
  // A repeat may fail before its gate, on what the first call has just written.
  if (mounted?.key && !ledger.holdsLease() && (yield* store.keys.get(mounted.key.key))) return undefined
  if (state._tag !== "Asking" || !keepsApprovals(write)) return yield* Effect.as(exit, undefined)

  // The rollback gave a stale approval back. Beside its successor, it could let the call pass twice.
  if (state.stale && (yield* store.approvals.use(state.stale.id))) yield* appendOrLog(store, trail.stale(state.stale))
  const question: Question = { ...state.question, ...(state.stale && { askedAgain: "stale" }) }
  const approval = (trail.approval = yield* ask(store, write, question))
  return answers(approval, state.question) ? undefined : yield* refusalOf(approval, write)
})

/** A repeat must still be permitted the operation. Its row is not asked about: the first call may have given that away. */
const replay = ({ mounted }: Write, output: Schema.JsonObject): Effect.Effect<Answer, Failure> => {
  const message = "The first call with this Idempotency-Key succeeded, but you may no longer see its answer."
  return mounted!.authorize.pipe(
    Effect.as({ output, how: "replayed" } as const),
    Effect.catchTag("NotPermitted", () => new NotPermitted({ message }))
  )
}

/** Makes a call, once for its key if it has one. */
export const serveRequest: (
  store: Repositories,
  write: Write,
  trail: Trail
) => Effect.Effect<Answer, Failure, CurrentPrincipal> = Effect.fnUntraced(function* (store, write, trail) {
  const [key, { callsOutside, idempotent }] = [write.mounted?.key, write.definition]
  while (true) {
    const kept = key && (yield* store.keys.get(key.key))
    if (kept && !kept.answer && kept.leaseUntil > (yield* Clock.currentTimeMillis)) {
      yield* Effect.sleep(pollInterval)
      continue
    }
    if (kept) yield* requireSameRequest(kept, key)
    if (kept?.answer) return yield* replay(write, kept.answer)
    // A key without an answer was left by a call that may have written. One to the outside is completed by a repeat.
    if (kept && !callsOutside) {
      const why = "The first call with this Idempotency-Key was broken off."
      yield* idempotent
        ? store.keys.release(key.key)
        : outcomeUnknown(why, "Check before you repeat it with a new key.")
    }
    const answer = yield* attempt(store, write, trail, kept !== undefined && callsOutside)
    if (answer) return answer
  }
}, orInternal)
