import { isAiError } from "effect/ai/AiError"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { ModelFailure } from "effect-spec-agents/models"
import { internalRefusal } from "#kernel"
import type { RunOutcome } from "../../Capability.ts"
import type { Approval, RunState } from "../../records/Records.ts"
import { LeaseLost, type Repositories } from "../../records/Repositories.ts"
import { StoreError } from "../../records/Scoped.ts"
import type { Run } from "../../Run.ts"
import { RunError } from "../../RunError.ts"
import type { RunEventBody } from "../../RunEvent.ts"
import type { Journal } from "./journal.ts"
import type { LiveReply } from "./liveReply.ts"
import { hasDefect } from "../call/toolCall.ts"
import { isPending, toPendingApproval, toRun } from "./views.ts"

/** A run as its worker leaves it, with the approvals that it has just asked for. */
export interface Ending {
  readonly run: Run
  readonly requested: ReadonlyArray<Approval>
}

interface Worker {
  readonly store: Repositories
  readonly journal: Journal
  readonly reply: LiveReply
  readonly asking: ReadonlyArray<Approval>
  readonly cancels: boolean
}

const longestCause = 2000

/** What the provider or the code that failed said, where the run's error leaves that out. */
const causeOf = (error: unknown): string | undefined => {
  if (error instanceof RunError) return causeOf(error.cause)
  if (isAiError(error)) return ModelFailure.of(error).detail
  return error instanceof Error ? `${error.name}: ${error.message}`.slice(0, longestCause) : undefined
}

const failed = Effect.fnUntraced(function* (cause: Cause.Cause<RunError>): Effect.fn.Return<Partial<RunState>> {
  const error = Cause.squash(cause)
  if (error instanceof RunError && isAiError(error.cause)) {
    // A provider's refusal is no fault in the code, so a stack would tell nothing.
    yield* Effect.logError(`A run failed. ${error.message} ${ModelFailure.of(error.cause).detail}`)
  } else if (!(error instanceof RunError) || error.cause !== undefined) {
    yield* Effect.logError("A run failed", cause)
  }
  const { code, message } = error instanceof RunError ? error : internalRefusal.error
  const said = causeOf(error)
  return { status: "failed", error: { code, message }, ...(said && { cause: said }) }
})

// The approvals are stored with the pause, so nobody can decide one while the run still works.
const end = Effect.fnUntraced(function* ({ store, journal, reply, asking }: Worker, state: Partial<RunState>) {
  reply.discard()
  const now = journal.now()
  const [approvals, below]: [Array<Approval>, Array<Approval>] = [[], []]
  for (const asked of state.status === "awaiting_approval" ? asking : []) {
    if (asked.runId === journal.run.id) approvals.push(asked)
    else {
      // A call that waits for a sub-run waits for all that is pending there.
      for (const approval of yield* journal.asOwner(store.approvals.ofRun(asked.runId!)))
        if (isPending(approval, now)) below.push({ ...approval, callId: asked.callId })
    }
  }
  // In the order that the store lists them: a sub-run's are there before this run's.
  const requested = below.concat(approvals)
  const run = toRun(Object.assign({}, journal.run, state), journal.approvals.concat(requested), now)
  const events = requested.map((approval): RunEventBody => ({
    type: "approval_requested",
    callId: approval.callId,
    approval: toPendingApproval(approval)
  }))
  events.push({ type: "run_finished", run })
  yield* journal.commit({ state, approvals, audit: [...journal.waiting.values()].flat(), events })
  return { run, requested }
})

/** Whoever stops a reply has read its words so far, so the conversation keeps them, unless it has gone on. */
const keepWords = ({ journal, reply }: Worker): Effect.Effect<void> =>
  Effect.catchDefect(
    journal.commit({
      message: { message: { role: "assistant", content: [{ type: "text", text: reply.text }] }, label: reply.label },
      state: { status: "cancelled", text: reply.text },
      isLastWords: true
    }),
    (defect) => (defect instanceof LeaseLost ? Effect.sync(() => reply.discard()) : Effect.die(defect))
  )

/** The run as the store has it, now that it is no longer this worker's. */
const letGo = Effect.fnUntraced(function* (worker: Worker, cancel: boolean) {
  const { store, journal, reply } = worker
  const get = journal.asOwner(store.runs.get(journal.run.id))
  let stored = yield* cancel ? journal.asOwner(store.runs.cancel(journal.run.id)) : get
  if (stored.status === "cancelled" && reply.hasWords) stored = yield* Effect.andThen(keepWords(worker), get)
  else reply.discard()
  if (stored.status === "cancelled") journal.emit({ type: "run_finished", run: toRun(stored) })
  return { run: toRun(stored), requested: [] }
})

const store = (worker: Worker, exit: Exit.Exit<RunOutcome, RunError>): Effect.Effect<Ending> => {
  if (Exit.isSuccess(exit)) {
    const { status, text, output } = exit.value
    return end(worker, output === undefined ? { status, text } : { status, text, output })
  }
  const [{ journal, reply, cancels }, { cause }] = [worker, exit]
  if (hasDefect(cause, LeaseLost) || hasDefect(cause, StoreError)) return Effect.failCause(cause as Cause.Cause<never>)
  if (!Cause.hasInterruptsOnly(cause)) return Effect.flatMap(failed(cause), (state) => end(worker, state))
  if (!cancels || !reply.hasWords) reply.discard()
  return Effect.andThen(journal.commit({ release: !cancels }), letGo(worker, cancels))
}

/** Stores how the work ended. A run that its store failed is not ended: it can be resumed once the lease is out. */
export const finish = (worker: Worker, exit: Exit.Exit<RunOutcome, RunError>): Effect.Effect<Ending, StoreError> =>
  Effect.catchDefect(
    Effect.catchCause(store(worker, exit), (cause) =>
      Effect.andThen(
        worker.journal.payUp(),
        hasDefect(cause, LeaseLost) ? letGo(worker, false) : Effect.failCause(cause)
      )
    ),
    (defect) => (defect instanceof StoreError ? Effect.fail(defect) : Effect.die(defect))
  )
