import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import {
  Conflict,
  type CurrentPrincipal,
  DeclarationError,
  NotFound,
  type PreconditionFailed,
  Principal,
  requestKey,
  ServiceValidationError
} from "effect-spec-agents"
import type { ModelConfigError } from "effect-spec-agents/models"
import { AgentDeps } from "effect-spec-agents/tools"
import { AgentStore } from "../AgentStore.ts"
import type { Conversation, RunRecord } from "../Records.ts"
import { currentOwner } from "../Repositories.ts"
import type { Run } from "../Run.ts"
import type { RunEvent } from "../RunEvent.ts"
import * as Runs from "../Runs.ts"
import type { UserPrompt } from "../UserPrompt.ts"
import type { Blueprint } from "./blueprint.ts"
import { CurrentIdentity } from "./identity.ts"
import { leaseMillis } from "./journal.ts"
import { newKey, requireSameRequest } from "./keys.ts"
import { CurrentParentCall } from "./lineage.ts"
import { chooseModel } from "./model.ts"
import { checkPrompt, toUserMessage } from "./promptMessage.ts"
import { closingEvent, viewRun } from "./views.ts"
import { type Job, launch, type Terms } from "./worker.ts"

/** Why a run could not be started or resumed. */
export type StartError = Runs.LookupError | Conflict | ServiceValidationError | PreconditionFailed | ModelConfigError

/** A run under way. */
export interface RunHandle {
  readonly runId: string
  /** From this start or resumption until the run ends or pauses. */
  readonly events: Stream.Stream<RunEvent, StartError>
  /** The run, once it has ended or paused. */
  readonly result: Effect.Effect<Run, StartError>
}

type Services = AgentStore | AgentDeps | CurrentPrincipal | Scope

/** Whatever principal is around, a run is its user's. */
export const asUser = <A, E, R>(
  effect: Effect.Effect<A, E, R>
): Effect.Effect<A, E, Exclude<R, CurrentPrincipal> | AgentDeps> =>
  AgentDeps.use(({ user }) => Effect.provideService(effect, Principal, user))

/** A run would hold its caller's transaction open through every model call, or outlive it. */
const storeOutsideTransaction = Effect.fnUntraced(function* ({ name }: Blueprint) {
  const [store, context] = [yield* AgentStore, yield* Effect.context<never>()]
  if (Context.isKey(store.connection) && context.mapUnsafe.has(store.connection.key)) {
    const cure = "start it after the commit, or give the spec that starts it atomic: false."
    return yield* Effect.die(new DeclarationError(name, `a run cannot work inside a transaction; ${cure}`))
  }
  return store
})

const newLease = Effect.map(Clock.currentTimeMillis, (now) => now + leaseMillis)

// A run that one of its tools starts is another run, whatever this one's key.
const handleOf = (job: Job) =>
  Effect.map(Effect.provideService(launch(job), CurrentIdentity, undefined), ({ feed, result }): RunHandle => ({
    runId: job.snapshot.run.id,
    events: Stream.concat(feed.events, Stream.fromEffectDrain(result)),
    result
  }))

/** Takes a seat before the store is written to, so that a refusal changes nothing. The run keeps it while it works. */
const launchSeated = <E, R>(
  terms: Terms,
  take: Effect.Effect<Omit<Job, keyof Terms | "leave">, E, R>
): Effect.Effect<RunHandle, E | StartError, R | Services> =>
  Effect.gen(function* () {
    const { seats } = (yield* AgentStore).local
    const leave = terms.limits ? yield* seats.take(yield* currentOwner, terms.limits) : () => {}
    const job = yield* Effect.onError(take, () => Effect.sync(leave))
    return yield* handleOf({ ...job, ...terms, leave })
  }).pipe(Effect.uninterruptible)

const isJsonObject = Schema.is(Schema.JsonObject)

export const createConversation = (
  agent: Blueprint,
  metadata: Schema.JsonObject = {}
): Effect.Effect<Conversation, StartError, AgentStore | CurrentPrincipal> =>
  isJsonObject(metadata)
    ? AgentStore.use(({ conversations }) =>
        conversations.create({ id: crypto.randomUUID(), agent: agent.name, metadata })
      )
    : ServiceValidationError.at(["metadata"], "Expected an object that holds only JSON.", "invalid_type")

const isFinish = (event: RunEvent) => event.type === "run_finished"

/** A run's first answer again: all up to its first end or pause. Should it lose its worker short of that, it goes on. */
const repeat = (agent: Blueprint, runId: string, terms: Terms): Effect.Effect<RunHandle, StartError, Services> =>
  Effect.gen(function* () {
    const message = "The run that this request began was deleted with its conversation. Use a new Idempotency-Key."
    yield* Effect.catchTag((yield* AgentStore).runs.get(runId), "NotFound", () => new Conflict({ message }))
    const services = yield* Effect.context<Services>()
    const rest = Stream.unwrap(
      Effect.map(Effect.provideContext(resume(agent, runId, terms), services), ({ events }) => events)
    )
    const events = Stream.concat(Runs.events(runId), rest).pipe(
      Stream.takeUntil(isFinish),
      Stream.provideContext(services)
    )
    const result = Effect.flatMap(Stream.runHead(Stream.filter(events, isFinish)), (finish) =>
      Option.isSome(finish) ? Effect.succeed(finish.value.run) : Effect.provideContext(Runs.get(runId), services)
    )
    return { runId, events, result }
  })

export const start: (
  agent: Blueprint,
  prompt: UserPrompt,
  conversationId: string | undefined,
  terms: Terms & { readonly isOverridden: boolean }
) => Effect.Effect<RunHandle, StartError, Services> = Effect.fnUntraced(function* (agent, prompt, given, terms) {
  const checked = yield* checkPrompt(prompt)
  const { conversations, runs, keys, attachments } = yield* storeOutsideTransaction(agent)
  const identity = yield* CurrentIdentity
  const id = identity?.id ?? crypto.randomUUID()
  // Overrides, and the code that goes on after a named or nested run, are not stored.
  const isAttended =
    (yield* CurrentParentCall) !== undefined || (!terms.limits && (terms.isOverridden || identity?.id !== undefined))
  const request = { agent: agent.name, prompt: checked, conversationId: given }
  const key = identity?.key === undefined ? undefined : yield* requestKey(yield* Principal, identity.key, request)

  /** The id of the run that this start repeats, if any. */
  const earlier = Effect.gen(function* () {
    if (identity?.id) return yield* Effect.catchTag(Effect.as(runs.get(id), id), "NotFound", () => Effect.undefined)
    const kept = key && (yield* keys.get(key.key))
    return kept && (yield* Effect.as(requireSameRequest(kept, key), kept.answer!["runId"] as string))
  })

  const begin = Effect.fnUntraced(function* (model: Job["model"]) {
    const message = yield* toUserMessage(attachments, checked)
    const conversationId = given ?? (yield* createConversation(agent)).id
    const append = runs.begin(
      { id, conversationId, agent: agent.name, leaseUntil: yield* newLease, isAttended },
      message,
      key && { ...(yield* newKey(key)), answer: { runId: id } }
    )
    const snapshot = yield* Effect.tapError(
      checked.ids.length > 0 ? attachments.attach(conversationId, checked.ids, append) : append,
      () => (given ? Effect.void : Effect.ignore(conversations.remove(conversationId)))
    )
    return { agent, model, snapshot, from: "prompt" as const }
  })

  const repeatOr = (otherwise: Effect.Effect<RunHandle, StartError, Services>) =>
    Effect.flatMap(earlier, (runId) => (runId ? repeat(agent, runId, terms) : otherwise))
  // Of two that begin at once, the store refuses one, which then finds the other's run.
  return yield* repeatOr(
    Effect.catch(
      Effect.flatMap(chooseModel(agent), (model) => launchSeated(terms, begin(model))),
      (error) => repeatOr(Effect.fail(error))
    )
  )
})

const canGoOn = ({ status, approvals }: Run): boolean =>
  status === "running" || status === "step_limit" || (status === "awaiting_approval" && approvals.length === 0)

const atRest = (run: Run, events: RunHandle["events"]): RunHandle => ({
  runId: run.runId,
  events,
  result: Effect.succeed(run)
})

/** The workflow or parent that a run belongs to, unless that asks, by name. Nobody else has its budget and settings. */
const masterOf = Effect.fnUntraced(function* ({ id, conversationId }: RunRecord) {
  if (conversationId !== id || (yield* CurrentIdentity)?.id === id) return {}
  const { workflowExecutionId, parentRunId } = (yield* (yield* AgentStore).conversations.get(id)).metadata
  return { workflowExecutionId, parentRunId }
})

const changesHands = ({ id, epoch }: RunRecord) =>
  AgentStore.use(({ runs }) =>
    Effect.repeat(runs.get(id), { until: (now) => now.epoch !== epoch, schedule: Schedule.spaced("250 millis") })
  )

/** Follows the worker that holds a run, once it `isHeld`. Should it stop short of an end or a pause, `retry` takes over. */
const follow = (
  { id: runId, lastEventId }: RunRecord,
  retry: Effect.Effect<RunHandle, StartError, Services>,
  isHeld: Effect.Effect<unknown, StartError, Services> = Effect.void
): Effect.Effect<RunHandle, never, Services> =>
  Effect.map(Effect.context<Services>(), (services) => {
    const seen = Stream.provideContext(Stream.unwrap(Effect.as(isHeld, Runs.events(runId, lastEventId))), services)
    const rest = Effect.flatMap(Runs.get(runId), (run) =>
      run.status === "running" ? retry : Effect.succeed(atRest(run, Stream.empty))
    ).pipe(Effect.provideContext(services))
    return {
      runId,
      events: Stream.concat(seen, Stream.unwrap(Effect.map(rest, ({ events }) => events))),
      result: Effect.flatMap(Effect.andThen(Stream.runDrain(seen), rest), ({ result }) => result)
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
  const run = yield* viewRun(store, record)
  if (epoch !== undefined && epoch !== record.epoch) return atRest(run, Stream.empty)
  if (!canGoOn(run)) return atRest(run, Stream.succeed(closingEvent(record, run)))

  const following = follow(record, resume(agent, runId, terms))
  const from: Job["from"] = record.status !== "running" ? "pause" : record.leaseUntil === 0 ? "suspended" : "abandoned"
  const hasWorker = store.local.active.has(runId) || record.leaseUntil > (yield* Clock.currentTimeMillis)
  if (from !== "pause" && hasWorker) return yield* following
  const { workflowExecutionId, parentRunId } = yield* masterOf(record)
  if (parentRunId) return yield* new Conflict({ message: `This is a sub-run; resume its parent, ${parentRunId}.` })
  if (workflowExecutionId) return yield* follow(record, resume(agent, runId, terms), changesHands(record))

  const model = yield* chooseModel(agent)
  const claim = store.runs.claim({ id: runId, epoch: record.epoch, leaseUntil: yield* newLease })
  const take = Effect.map(claim, (snapshot) => ({ agent, model, snapshot, from }))
  return yield* Effect.catchTag(launchSeated(terms, take), "LeaseLost", () => following)
})
