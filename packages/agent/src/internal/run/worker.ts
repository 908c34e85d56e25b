import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type { Scope } from "effect/Scope"
import { AgentDeps } from "effect-spec-agents/tools"
import { AgentStore } from "../../AgentStore.ts"
import type { RunOutcome } from "../../Capability.ts"
import type { Approval } from "../../records/Records.ts"
import type { RunSnapshot } from "../../records/Repositories.ts"
import { ownerOf, type StoreError } from "../../records/Scoped.ts"
import type { Run } from "../../Run.ts"
import type { RunError } from "../../RunError.ts"
import type { RunLimits } from "../../RunLimits.ts"
import type { Blueprint } from "../blueprint/blueprint.ts"
import { markIfFiring } from "../routine/inFiring.ts"
import { afterCrash } from "./crashes.ts"
import { type Ending, finish } from "./ending.ts"
import { type Feed, makeFeed } from "./feed.ts"
import { untilHalted } from "./halting.ts"
import { Journal } from "./journal.ts"
import { LiveReply } from "./liveReply.ts"
import { gives } from "../trust/labels.ts"
import { runLoop } from "./loop.ts"
import type { Model } from "../model/model.ts"
import { openSession } from "./openSession.ts"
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

/** A job, with what its worker keeps while it works. */
interface Shift {
  readonly job: Job
  readonly store: AgentStore["Service"]
  readonly deps: AgentDeps["Service"]
  readonly journal: Journal
  readonly reply: LiveReply
  readonly feed: Feed
  readonly asking: Array<Approval>
  /** Whether the run is cancelled if its work is interrupted. */
  cancels: boolean
}

const work = Effect.fnUntraced(function* ({
  job,
  store,
  deps,
  journal,
  reply,
  asking
}: Shift): Effect.fn.Return<RunOutcome, RunError> {
  const { agent, model } = job
  // A run may pause just as it is claimed. It never works while an approval is pending, so it never ends with one.
  if (journal.approvals.some((approval) => isPending(approval, journal.now())))
    return { status: "awaiting_approval", text: journal.run.text }
  if (job.from === "prompt")
    yield* agent.signals.send("started", { agent: agent.name, user: deps.user, run: toRun(journal.run) })
  return yield* runLoop(yield* openSession({ agent, model, store, journal, reply, asking }, deps))
})

const announce = Effect.fnUntraced(function* ({ job, deps: { user }, journal }: Shift, { run, requested }: Ending) {
  const { signals, name: agent } = job.agent
  if (run.status !== journal.run.status) return
  if (run.status === "completed" || run.status === "failed") yield* signals.send(run.status, { agent, user, run })
  for (const approval of requested)
    yield* signals.send("approvalRequested", { agent, user, run, approval: toPendingApproval(approval) })
})

const live = Effect.fnUntraced(function* (
  shift: Shift,
  fiber: Fiber.Fiber<unknown, unknown>,
  done: Deferred.Deferred<Run, StoreError>
) {
  const { job, store, journal, feed } = shift
  const { id: runId, conversationId, epoch, lastEventId } = job.snapshot.run
  const cancel = Effect.suspend(() => {
    shift.cancels = true
    return Fiber.interrupt(fiber)
  })
  const active = { owner: ownerOf(shift.deps.user), conversationId, epoch, feed, after: lastEventId, cancel }
  store.local.active.set(runId, active)
  const { workingSince } = store.local
  if (!workingSince.has(job.agent.definitions)) workingSince.set(job.agent.definitions, journal.now())
  const tried = job.from === "abandoned" ? afterCrash(journal, store.local.alone, work(shift)) : work(shift)
  const held = Effect.interruptible(Effect.raceFirst(tried, journal.heartbeat))
  const exit = yield* Effect.exit(job.limits ? untilHalted(held, journal, job.limits, () => shift.cancels) : held)
  yield* gives(journal.transcript.label)
  const ended = yield* Effect.exit(finish(shift, exit))
  if (store.local.active.get(runId) === active) store.local.active.delete(runId)
  job.leave()
  feed.close()
  if (Exit.isSuccess(ended)) yield* announce(shift, ended.value)
  Deferred.doneUnsafe(
    done,
    Exit.map(ended, ({ run }) => run)
  )
})

/** Works on the run in the Scope, until it ends or pauses. */
export const launch: (
  job: Job
) => Effect.Effect<
  { readonly feed: Feed; readonly result: Effect.Effect<Run, StoreError> },
  never,
  AgentStore | AgentDeps | Scope
> = Effect.fnUntraced(function* (job) {
  const [store, deps, clock] = [yield* AgentStore, yield* AgentDeps, yield* Clock.Clock]
  const { snapshot, from } = job
  const { id: runId, conversationId, lastEventId } = snapshot.run
  const feed = makeFeed()
  const journal = new Journal(
    store,
    deps.user,
    clock,
    snapshot,
    feed,
    lastEventId + (from === "abandoned" ? unstoredEvents : 0)
  )
  const reply = new LiveReply(journal)
  const shift: Shift = { job, store, deps, journal, reply, feed, asking: [], cancels: job.whenStopped === "cancel" }
  const done = Deferred.makeUnsafe<Run, StoreError>()

  journal.emit({ type: "run_started", runId, conversationId, resumed: from !== "prompt", startedAt: journal.now() })
  if (from === "abandoned" || from === "suspended") journal.emit({ type: "step_discarded", step: journal.nextStep })
  yield* Effect.withFiber((fiber) => live(shift, fiber, done)).pipe(
    markIfFiring(runId),
    Effect.annotateLogs({ agent: job.agent.name, runId }),
    Effect.forkScoped({ uninterruptible: true, startImmediately: true })
  )
  return { feed, result: Deferred.await(done) }
})
