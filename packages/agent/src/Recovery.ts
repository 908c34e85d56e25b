import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberMap from "effect/FiberMap"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { Principal } from "effect-spec-agents"
import { Containment } from "#kernel"
import type { Agent, Any, Needs } from "./Agent.ts"
import { AgentStore } from "./AgentStore.ts"
import { scopeForRuns } from "./internal/process/shutdown.ts"
import { watchApprovals } from "./internal/approval/watch.ts"
import { fireForever } from "./internal/routine/firing.ts"
import { promptPerformer } from "./internal/routine/prompts.ts"
import { asResolved } from "./internal/run/handle.ts"
import { leaseMillis } from "./internal/run/journal.ts"
import { toRun, viewRun } from "./internal/run/views.ts"
import { unstoredEvents } from "./internal/run/worker.ts"
import { PrincipalResolver } from "./PrincipalResolver.ts"
import type { DueRun, RunRecord } from "./records/Records.ts"
import type { Repositories } from "./records/Repositories.ts"
import { RunLimits } from "./RunLimits.ts"
import { RunScheduler } from "./RunScheduler.ts"

const interval = "500 millis"
const patience = "1 second"
const batch = 200

/** How long a routine waits for the elected process before any other fires it. */
const overdueMillis = 3000

/** A client that decides and then resumes goes first, so that its stream misses nothing. */
const headStartMillis = 1000

const failOwnerless = Effect.fnUntraced(function* ({ runs }: Repositories, { id, epoch }: RunRecord) {
  const { run } = yield* runs.claim({ id, epoch, leaseUntil: (yield* Clock.currentTimeMillis) + leaseMillis })
  const error = { code: "owner_gone", message: "The run's owner no longer exists, so it did not go on." }
  const state = { status: "failed", text: run.text, usage: run.usage, error } as const
  const finished = {
    id: run.lastEventId + unstoredEvents,
    type: "run_finished",
    run: toRun({ ...run, ...state })
  } as const
  yield* runs.commit(run, { state, events: [finished] })
})

const recover = Effect.fnUntraced(function* (agents: ReadonlyArray<Agent>) {
  // A trial resumes its own runs, and fires no routine.
  if (yield* Containment) return
  const [store, resolver, scheduler] = [yield* AgentStore, yield* PrincipalResolver, yield* RunScheduler]
  const limits = { ...(yield* RunLimits), deadline: undefined }
  yield* watchApprovals(agents)
  const workers = yield* scopeForRuns
  const services = Context.add(yield* Effect.context<AgentStore | PrincipalResolver>(), Scope.Scope, workers)

  const goOn = Effect.fnUntraced(function* ({ owner, runId }: DueRun, record: RunRecord) {
    const agent = agents.find(({ name }) => name === record.agent)
    if (!agent) return false
    const found = yield* Effect.timeout(resolver.resolve(owner), "30 seconds")
    if (!found) return yield* Effect.as(failOwnerless(store, record), true)
    yield* asResolved(found)(agent.fork({ runId, epoch: record.epoch }, limits))
    return true
  })

  // What was due a moment ago may have been resumed since, so the store is asked again.
  const wake = Effect.fnUntraced(function* (due: DueRun) {
    const record = yield* store.runs.get(due.runId)
    const { status, approvals } = yield* viewRun(store, record)
    if (status === "running") {
      if (record.leaseUntil <= (yield* Clock.currentTimeMillis)) yield* goOn(due, record)
    } else if (status !== "awaiting_approval" || approvals.length > 0 || (yield* goOn(due, record))) {
      if (due.approvalId !== undefined) yield* store.approvals.heed(due.approvalId)
    }
  })

  const failing = new Set<string>()
  const wakeOrLog = (due: DueRun) =>
    wake(due).pipe(
      Effect.provideService(Principal, { ...due.owner }),
      Effect.catchTag(["NotFound", "LeaseLost", "Conflict", "PreconditionFailed"], () => Effect.void),
      Effect.matchCauseEffect({
        onSuccess: () => Effect.sync(() => void failing.delete(due.runId)),
        onFailure: (cause) =>
          failing.has(due.runId) || !failing.add(due.runId)
            ? Effect.void
            : Effect.logWarning(`The run ${due.runId} could not go on, and will be tried again`, cause)
      }),
      // Not the waker's services: in a cluster, those are one message's.
      Effect.setContext(services),
      Effect.forkIn(workers),
      Effect.flatMap(Fiber.await),
      Effect.asVoid
    )

  const send = yield* scheduler.place(wakeOrLog)
  const names = agents.map(({ name }) => name)

  /** Hands the runs that are due to `deliver`, time and again. With `isPatient`, only those that were due last time too. */
  const watcher = Effect.fnUntraced(function* (deliver: typeof send, every: Duration.Input, isPatient: boolean) {
    const waking = yield* FiberMap.make<string>()
    let earlier = new Map<string, DueRun>()
    const look = Effect.gen(function* () {
      const decidedBy = (yield* Clock.currentTimeMillis) - headStartMillis
      const found = yield* store.runs.due({ agents: names, decidedBy, limit: batch })
      const now = new Map(found.map((due) => [JSON.stringify([due.owner, due.runId]), due]))
      // A full batch is a random sample of a backlog, which the next one need not repeat.
      const waits = (key: string) => isPatient && !earlier.has(key) && earlier.size < batch
      for (const [key, due] of now) {
        if (waits(key) || store.local.active.has(due.runId) || (yield* FiberMap.size(waking)) >= batch) continue
        yield* FiberMap.run(waking, key, deliver(due), { onlyIfMissing: true })
      }
      earlier = now
    })
    return look.pipe(
      Effect.catchTag("StoreError", ({ message }) =>
        Effect.logWarning(`Runs cannot be recovered just now. ${message}`)
      ),
      Effect.andThen(Effect.sleep(every)),
      Effect.forever
    )
  })

  const firing = (patienceMillis: number) =>
    Effect.setContext(fireForever(promptPerformer(agents, limits), patienceMillis), services)

  yield* scheduler.elect(Effect.raceFirst(yield* watcher(send, interval, false), firing(0)))
  if (scheduler.mayStall) {
    yield* Effect.forkScoped(yield* watcher(wakeOrLog, patience, true))
    yield* Effect.forkScoped(firing(overdueMillis))
  }
})

/**
 * Makes runs of these agents go on by themselves, once they have lost their worker or their approvals are decided. It
 * also fires their routines. The principal comes afresh from the `PrincipalResolver`. Under `Cluster.layer`, the nodes
 * share the work.
 *
 * ```ts
 * const Routes = Layer.merge(RunsApi.layer([Support]), Recovery.layer([Support]))
 * ```
 */
export const layer = <const Agents extends ReadonlyArray<Any>>(
  agents: Agents
): Layer.Layer<never, never, AgentStore | PrincipalResolver | Needs<Agents[number]>> =>
  // The agents' needs are in the signature, and reach them with the Layer's services.
  Layer.effectDiscard(recover(agents as ReadonlyArray<unknown> as ReadonlyArray<Agent>))
