import { isAiError } from "effect/ai/AiError"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type { Scope } from "effect/Scope"
import * as Struct from "effect/Struct"
import { Refusal } from "effect-spec-agents"
import { AgentDeps } from "effect-spec-agents/tools"
import { AgentStore } from "../AgentStore.ts"
import type { RunOutcome } from "../Capability.ts"
import type { Approval, RunState } from "../Records.ts"
import { LeaseLost, ownerOf, type RunSnapshot, StoreError } from "../Repositories.ts"
import type { Run } from "../Run.ts"
import { RunError } from "../RunError.ts"
import type { RunLimits } from "../RunLimits.ts"
import type { Blueprint } from "./blueprint.ts"
import { afterCrash } from "./crashes.ts"
import { type Feed, makeFeed } from "./feed.ts"
import { untilHalted } from "./halting.ts"
import { Journal } from "./journal.ts"
import { runLoop } from "./loop.ts"
import type { Model } from "./model.ts"
import { raceIfWaiting } from "./race.ts"
import { openSession } from "./session.ts"
import { hasDefect } from "./toolCall.ts"
import { isPending, toPendingApproval, toRun } from "./views.ts"

/** The terms on which this process works on a run. */
export interface Terms {
  /** What becomes of it if its Scope closes first. */
  readonly whenStopped: "cancel" | "suspend"
  /** Those of the server, if a server asks. */
  readonly limits?: RunLimits | undefined
}

/** A run that this process has begun or claimed. */
export interface Job extends Terms {
  readonly agent: Blueprint
  readonly model: Model
  readonly snapshot: RunSnapshot
  /** Where it comes from. Its last worker gave it up if it is `suspended`, and died if it is `abandoned`. */
  readonly from: "prompt" | "pause" | "suspended" | "abandoned"
  /** Called once the work is over. */
  readonly leave: () => void
}

/** A worker that died may have sent events that it never stored. Its successor's ids start well past them. */
export const unstoredEvents = 1_000_000

const endingOf = Effect.fnUntraced(function* (
  exit: Exit.Exit<RunOutcome, RunError>
): Effect.fn.Return<Partial<RunState>> {
  if (Exit.isSuccess(exit)) return Struct.pick(exit.value, ["status", "text", "output"])
  const error = Cause.squash(exit.cause)
  if (error instanceof RunError && isAiError(error.cause)) {
    // A provider's refusal is no fault in the code, so a stack would tell nothing.
    yield* Effect.logError(`A run failed. ${error.message} ${error.cause.reason.message}`.replace(/\s+/g, " "))
  } else if (!(error instanceof RunError) || error.cause !== undefined) {
    yield* Effect.logError("A run failed", exit.cause)
  }
  const { code, message } = error instanceof RunError ? error : Refusal.internal.error
  return { status: "failed", error: { code, message } }
})

/** Works on the run in the Scope, until it ends or pauses. */
export const launch: (
  job: Job
) => Effect.Effect<
  { readonly feed: Feed; readonly result: Effect.Effect<Run, StoreError> },
  never,
  AgentStore | AgentDeps | Scope
> = Effect.fnUntraced(function* ({ agent, model, snapshot, from, whenStopped, limits, leave }) {
  const [store, deps] = [yield* AgentStore, yield* AgentDeps]
  const { id: runId, conversationId, epoch, lastEventId } = snapshot.run
  const feed = makeFeed()
  const journal = new Journal(
    store,
    deps.user,
    yield* Clock.Clock,
    snapshot,
    feed,
    lastEventId + (from === "abandoned" ? unstoredEvents : 0)
  )
  const asking: Array<Approval> = []
  let requested: ReadonlyArray<Approval> = []
  const done = Deferred.makeUnsafe<Run, StoreError>()
  const signal = { agent: agent.name, user: deps.user }
  let cancels = whenStopped === "cancel"

  const work = Effect.gen(function* (): Effect.fn.Return<RunOutcome, RunError> {
    // A run may pause just as it is claimed. It never works while an approval is pending, so it never ends with one.
    const now = yield* Clock.currentTimeMillis
    if (journal.approvals.some((approval) => isPending(approval, now)))
      return { status: "awaiting_approval", text: journal.run.text }
    if (from === "prompt") yield* agent.signals.send("started", { run: toRun(journal.run), ...signal })
    const given = { agent, model, store, journal, asking }
    return yield* runLoop(yield* openSession(given, deps))
  })

  /** A call that waits for a sub-run waits for all that is pending there. */
  const awaitedBy = (asked: Approval, now: number): Effect.Effect<ReadonlyArray<Approval>> =>
    asked.runId === runId
      ? Effect.succeed([asked])
      : Effect.map(journal.asOwner(store.approvals.ofRun(asked.runId!)), (all) =>
          all.filter((approval) => isPending(approval, now)).map((approval) => ({ ...approval, callId: asked.callId }))
        )

  // The approvals are stored with the pause, so nobody can decide one while the run still works.
  const end = Effect.fnUntraced(function* (state: Partial<RunState>) {
    const now = yield* Clock.currentTimeMillis
    const asked = state.status === "awaiting_approval" ? asking : []
    const awaited = (yield* Effect.forEach(asked, (approval) => awaitedBy(approval, now))).flat()
    const approvals = awaited.filter((approval) => approval.runId === runId)
    // In the order that the store lists them: a sub-run's are there before this run's.
    requested = [...awaited.filter((approval) => approval.runId !== runId), ...approvals]
    const run = toRun(Object.assign({}, journal.run, state), [...journal.approvals, ...requested], now)
    const audit = [...journal.waiting.values()].flat()
    const requests = requested.map((approval) => ({
      type: "approval_requested" as const,
      callId: approval.callId,
      approval: toPendingApproval(approval)
    }))
    yield* journal.commit({ state, approvals, audit, events: [...requests, { type: "run_finished", run }] })
    return run
  })

  /** The run as the store has it, now that it is no longer this worker's. */
  const letGo = Effect.fnUntraced(function* (cancel: boolean) {
    const stored = yield* journal.asOwner(cancel ? store.runs.cancel(runId) : store.runs.get(runId))
    if (stored.status === "cancelled") journal.emit({ type: "run_finished", run: toRun(stored) })
    return toRun(stored)
  })

  const finish = (exit: Exit.Exit<RunOutcome, RunError>): Effect.Effect<Run, StoreError> => {
    const cause = Exit.isFailure(exit) ? exit.cause : Cause.empty
    const stored =
      hasDefect(cause, LeaseLost) || hasDefect(cause, StoreError)
        ? Effect.failCause(cause as Cause.Cause<never>)
        : Cause.hasInterruptsOnly(cause)
          ? Effect.andThen(journal.commit({ release: !cancels }), letGo(cancels))
          : Effect.flatMap(endingOf(exit), end)
    // A run that its store failed is not ended: it can be resumed once the lease is out.
    return stored.pipe(
      Effect.catchCauseIf(
        (cause) => hasDefect(cause, LeaseLost),
        () => letGo(false)
      ),
      Effect.catchDefect((defect) => (defect instanceof StoreError ? Effect.fail(defect) : Effect.die(defect)))
    )
  }

  const announce = Effect.fnUntraced(function* (run: Run) {
    if (run.status !== journal.run.status) return
    if (run.status === "completed" || run.status === "failed") yield* agent.signals.send(run.status, { run, ...signal })
    for (const approval of run.status === "awaiting_approval" ? requested : []) {
      yield* agent.signals.send("approvalRequested", { ...signal, run, approval: toPendingApproval(approval) })
    }
  })

  const live = Effect.fnUntraced(function* (fiber: Fiber.Fiber<unknown, unknown>) {
    const cancel = Effect.suspend(() => {
      cancels = true
      return Fiber.interrupt(fiber)
    })
    const active = { owner: ownerOf(deps.user), conversationId, epoch, feed, after: lastEventId, cancel }
    store.local.active.set(runId, active)
    const tried = from === "abandoned" ? afterCrash(journal, store.local.alone, work) : work
    const held = Effect.interruptible(
      // A flat context, so that a tool call can add its own services without a copy of all the others.
      Effect.withFiber(({ context }) =>
        raceIfWaiting(Context.makeUnsafe(context.mapUnsafe), tried, () => journal.heartbeat)
      )
    )
    const exit = yield* Effect.exit(limits ? untilHalted(held, journal, limits, () => cancels) : held)
    const result = yield* Effect.exit(finish(exit))
    if (store.local.active.get(runId) === active) store.local.active.delete(runId)
    leave()
    feed.close()
    if (Exit.isSuccess(result)) yield* announce(result.value)
    yield* Deferred.done(done, result)
  })

  journal.emit({ type: "run_started", runId, conversationId, resumed: from !== "prompt" })
  if (from === "abandoned" || from === "suspended") journal.emit({ type: "step_discarded", step: journal.nextStep })
  yield* Effect.withFiber(live).pipe(
    Effect.annotateLogs({ agent: agent.name, runId }),
    Effect.forkScoped({ uninterruptible: true, startImmediately: true })
  )
  return { feed, result: Deferred.await(done) }
})
