import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import { Conflict, NotFound } from "effect-spec-agents"
import { AgentStore } from "../../AgentStore.ts"
import type { RunRecord } from "../../records/Records.ts"
import type { Run } from "../../Run.ts"
import * as Runs from "../../Runs.ts"
import { settleDeploy } from "../approval/offers.ts"
import type { Blueprint } from "../blueprint/blueprint.ts"
import {
  launchSeated,
  newLease,
  type RunHandle,
  type Services,
  type StartError,
  storeOutsideTransaction
} from "./handle.ts"
import { briefRun } from "./briefRun.ts"
import { CurrentIdentity } from "./identity.ts"
import { chooseModel } from "../model/model.ts"
import { closingEvent, viewRun } from "./views.ts"
import type { Job, Terms } from "./worker.ts"

const pollInterval = "250 millis"

const canGoOn = ({ status, approvals }: Run): boolean =>
  status === "running" || status === "step_limit" || (status === "awaiting_approval" && approvals.length === 0)

const atRest = (run: Run, events: RunHandle["events"]): RunHandle => ({
  runId: run.runId,
  events,
  result: Effect.succeed(run)
})

const changesHands = ({ id, epoch }: RunRecord) =>
  AgentStore.use(({ runs }) =>
    Effect.repeat(runs.get(id), { until: (now) => now.epoch !== epoch, schedule: Schedule.spaced(pollInterval) })
  )

/** Follows the worker that holds a run, once it `isHeld`. Should it stop short of an end or a pause, `retry` takes over. */
const follow = (
  { id: runId, lastEventId }: RunRecord,
  retry: Effect.Effect<RunHandle, StartError, Services>,
  isHeld: Effect.Effect<unknown, StartError, Services> = Effect.void
): Effect.Effect<RunHandle, never, Services> =>
  Effect.map(Effect.context<Services>(), (services) => {
    const seen = Stream.provideContext(Stream.unwrap(Effect.as(isHeld, Runs.events(runId, lastEventId))), services)
    const rest = Effect.flatMap(briefRun(runId), (run) =>
      run.status === "running" ? retry : Effect.succeed(atRest(run, Stream.empty))
    ).pipe(Effect.provideContext(services))
    return {
      runId,
      events: Stream.concat(seen, Stream.unwrap(Effect.map(rest, ({ events }) => events))),
      result: Effect.flatMap(Effect.andThen(Stream.runDrain(seen), rest), ({ result }) => result)
    }
  })

/** Tries again once no run of the conversation has a worker. That wait is the handle's, so its caller can give it up. */
const whenIdle = Effect.fnUntraced(function* (
  { id: runId, conversationId }: RunRecord,
  retry: Effect.Effect<RunHandle, StartError, Services>
): Effect.fn.Return<RunHandle, never, Services> {
  const [{ runs }, services] = [yield* AgentStore, yield* Effect.context<Services>()]
  const isIdle = Effect.zipWith(runs.open(conversationId), Clock.currentTimeMillis, (open, now) =>
    open.every(({ run }) => run.status !== "running" || run.leaseUntil <= now)
  )
  const handle = yield* Effect.delay(isIdle, pollInterval).pipe(
    Effect.repeat({ until: (isIdle) => isIdle }),
    Effect.andThen(retry),
    Effect.provideContext(services),
    Effect.cached
  )
  return {
    runId,
    events: Stream.unwrap(Effect.map(handle, ({ events }) => events)),
    result: Effect.flatMap(handle, ({ result }) => result)
  }
})

export const resume: (
  agent: Blueprint,
  runId: string,
  terms: Terms,
  epoch?: number
) => Effect.Effect<RunHandle, StartError, Services> = Effect.fnUntraced(function* (agent, runId, terms, epoch) {
  const store = yield* storeOutsideTransaction(agent)
  const record = yield* store.runs.get(runId)
  if (record.agent !== agent.name)
    return yield* new NotFound({ message: `The run belongs to the agent "${record.agent}".` })
  if (record.status === "awaiting_approval") yield* settleDeploy(store, agent, runId)
  const run = yield* viewRun(store, record)
  if (epoch !== undefined && epoch !== record.epoch) return atRest(run, Stream.empty)
  if (!canGoOn(run)) return atRest(run, Stream.succeed(closingEvent(record, run)))

  const following = follow(record, resume(agent, runId, terms))
  const from: Job["from"] = record.status !== "running" ? "pause" : record.leaseUntil === 0 ? "suspended" : "abandoned"
  const hasWorker = store.local.active.has(runId) || record.leaseUntil > (yield* Clock.currentTimeMillis)
  if (from !== "pause" && hasWorker) return yield* following
  const master = (yield* CurrentIdentity)?.id === runId ? undefined : record.master
  if (master?.kind === "run")
    return yield* new Conflict({ message: `This is a sub-run; resume its parent, ${master.id}.` })
  if (master) return yield* follow(record, resume(agent, runId, terms), changesHands(record))

  const model = yield* chooseModel(agent)
  const claim = store.runs.claim({ id: runId, epoch: record.epoch, leaseUntil: yield* newLease })
  const take = Effect.map(claim, (snapshot) => ({ agent, model, snapshot, from }))
  return yield* Effect.catchTags(launchSeated(terms, take), {
    LeaseLost: () => following,
    // Another run of the conversation is at work. Whoever names an epoch comes back by itself.
    Conflict: (busy) => (epoch === undefined ? whenIdle(record, resume(agent, runId, terms)) : busy)
  })
})
