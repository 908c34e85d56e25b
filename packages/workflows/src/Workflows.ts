import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import {
  CallContext,
  Conflict,
  type CurrentPrincipal,
  DeclarationError,
  NotFound,
  NotPermitted,
  type OutputPage,
  type PageRequest,
  paginateOutput,
  type PreconditionFailed,
  Principal,
  type ServiceValidationError
} from "effect-spec-agents"
import { currentOwner, gives, newWorkId } from "#agent"
import { digestOf, requestKey } from "#kernel"
import type { StoreError } from "effect-spec-agents/agent"
import { RunContext } from "effect-spec-agents/tools"
import { WorkflowFailed } from "./Errors.ts"
import type { Execution, ExecutionEvent, ExecutionSummary } from "./Execution.ts"
import { admit } from "./internal/admission.ts"
import { notServed } from "./internal/driver.ts"
import { fromState } from "./internal/outcome.ts"
import { findReader } from "./internal/pass.ts"
import { type ExecutionRecord, isOpen, labelOfExecution } from "./internal/records.ts"
import { standing, toExecution, toSummary } from "./internal/views.ts"
import type * as Workflow from "./Workflow.ts"
import { Serving } from "./Serving.ts"

export * from "./Serving.ts"

// The principal's own executions, whichever process works on them. Another owner's id looks like a missing one.

export type LookupError = NotFound | NotPermitted | StoreError
/** Wrong arguments, more executions under way than `RunLimits` allows one principal, or another request's key. */
export type StartError = ServiceValidationError | PreconditionFailed | Conflict
type Own<A, E = never> = Effect.Effect<A, E | LookupError, Serving | CurrentPrincipal>

const pollInterval = "100 millis"

const own: (id: string) => Own<ExecutionRecord> = Effect.fnUntraced(function* (id) {
  const [owner, { repository }] = [yield* currentOwner, yield* Serving]
  const record = yield* repository.get(id)
  if (record?.owner.id === owner.id && record.owner.tenantId === owner.tenantId) return record
  return yield* new NotFound({ message: "There is no such execution." })
})

/** Where a tool reads an execution, its result is made of all that the execution's agents have read. */
const read = (record: ExecutionRecord) =>
  Serving.use(({ repository }) =>
    Effect.tap(repository.entries(record.id), (entries) => gives(labelOfExecution(record, entries)))
  )

const view = (record: ExecutionRecord) => Effect.map(read(record), (entries) => toExecution(record, entries))

const servedAs = (name: string) =>
  Serving.use(({ served }) => {
    const found = served.get(name)
    const known = [...served.keys()].join(", ") || "none"
    return found
      ? Effect.succeed(found)
      : new NotFound({ message: `No workflow "${name}" is served here, only: ${known}.` })
  })

/** The engine would act on a write that is not committed yet, and may never be. */
const outsideTransaction = Effect.gen(function* () {
  const serving = yield* Serving
  const { connection } = serving
  if (!Context.isKey(connection) || Option.isNone(yield* Effect.serviceOption(connection))) return serving
  const cure = "do it after the commit, or give the spec that does it atomic: false."
  return yield* Effect.die(
    new DeclarationError("Workflows", `an execution cannot change inside a transaction; ${cure}`)
  )
})

/** Where an execution stands, with its steps and open questions. */
export const get = (id: string): Own<Execution> => Effect.flatMap(own(id), view)

/** A page of executions, newest first. */
export const list: (request?: PageRequest) => Own<OutputPage<ExecutionSummary>, ServiceValidationError> =
  Effect.fnUntraced(function* (request) {
    const page = yield* paginateOutput((yield* Serving).repository.list(yield* currentOwner), request)
    return { ...page, items: page.items.map(toSummary) }
  })

export interface StartOptions {
  /** While its execution is stored, the same request with this key gets that one, and another gets `Conflict`. */
  readonly idempotencyKey?: string | undefined
}

/** As `start`, for arguments as a client sends them. */
export const startNamed: (name: string, args: unknown, options?: StartOptions) => Own<Execution, StartError> =
  Effect.fnUntraced(function* (name, raw, { idempotencyKey } = {}) {
    yield* currentOwner
    const serving = yield* outsideTransaction
    const workflow = yield* servedAs(name)
    const args = yield* (yield* workflow.arguments.decode(raw)).json
    const request =
      idempotencyKey === undefined ? undefined : yield* requestKey(yield* Principal, idempotencyKey, [name, args])
    const { record, isRepeat } = yield* admit(serving, workflow, { id: yield* newWorkId, args, key: request?.key })
    if (!isRepeat) return toExecution(record, [])
    if ((yield* digestOf([record.workflow, record.args])) === request?.fingerprint) return yield* view(record)
    return yield* new Conflict({
      message: "This Idempotency-Key was used for another request. Give each request its own."
    })
  })

/**
 * Starts an execution as the principal, and does not wait for it.
 *
 * ```ts
 * const { id } = yield* Workflows.start(Summarize, { text })
 * ```
 */
export const start = <Args>(
  workflow: Workflow.Workflow<Args, unknown, unknown, unknown>,
  args: NoInfer<Args>,
  options?: StartOptions
): Own<Execution, StartError> =>
  Effect.flatMap(workflow.arguments.toJson(args), (json) => startNamed(workflow.name, json, options))

const until = (id: string, isThere: (record: ExecutionRecord) => boolean): Own<ExecutionRecord> =>
  Effect.repeat(own(id), { until: isThere, schedule: Schedule.passthrough(Schedule.spaced(pollInterval)) })

/** An execution whenever it has changed since the version `after`, until it ends. Quick changes come as one. */
export const events = (
  id: string,
  after: number = 0
): Stream.Stream<ExecutionEvent, LookupError, Serving | CurrentPrincipal> =>
  Stream.paginate(
    after,
    Effect.fnUntraced(function* (seen) {
      if (seen !== after) yield* Effect.sleep(pollInterval)
      const record = yield* until(id, (record) => record.version > seen || !isOpen(record))
      const type = isOpen(record) ? "execution_changed" : "execution_finished"
      const event: ExecutionEvent = { id: record.version, type, execution: yield* view(record) }
      return [[event], isOpen(record) ? Option.some(record.version) : Option.none()] as const
    })
  )

/** An execution, once it has ended, waits for someone or is blocked. */
export const settled = (id: string): Own<Execution> =>
  Effect.flatMap(
    until(id, ({ status }) => status !== "running"),
    view
  )

const unreadable = (workflow: string) =>
  new WorkflowFailed({
    code: "code_changed",
    message: `The execution has ended, but what "${workflow}" now declares refuses its outcome. Workflows.get has it as stored.`
  })

/** Waits for an execution of this workflow to end, and gives its result or its declared error. */
export const result = <A, E>(
  workflow: Workflow.Workflow<never, A, E, unknown>,
  id: string
): Own<A, E | WorkflowFailed> =>
  Effect.flatMap(
    Effect.tap(
      until(id, (record) => !isOpen(record) || record.workflow !== workflow.name),
      read
    ),
    (record): Effect.Effect<A, E | NotFound | WorkflowFailed> =>
      record.workflow === workflow.name
        ? (Effect.flatten(
            Effect.mapError(fromState(record, workflow), () => unreadable(workflow.name))
          ) as Effect.Effect<A, E | WorkflowFailed>)
        : new NotFound({ message: `The execution belongs to the workflow "${record.workflow}".` })
  )

/**
 * Starts an execution and waits for its result. Interrupting this leaves the execution to go on.
 *
 * ```ts
 * const summary = yield* Workflows.run(Summarize, { text })
 * ```
 */
export const run = <Args, A, E>(
  workflow: Workflow.Workflow<Args, A, E, unknown>,
  args: NoInfer<Args>,
  options?: StartOptions
): Own<A, E | WorkflowFailed | StartError> =>
  Effect.flatMap(start(workflow, args, options), ({ id }) => result(workflow, id))

const requirePerson = Effect.gen(function* () {
  const transport = Option.getOrUndefined(yield* Effect.serviceOption(CallContext))?.transport
  if (transport === "agent" || transport === "mcp" || Option.isSome(yield* Effect.serviceOption(RunContext))) {
    return yield* new NotPermitted({ message: "A workflow's question is for a person, so a model cannot answer it." })
  }
})

/** Answers an open question with JSON that fits its schema. The first answer is final, and no tool can give one. */
export const answer: (
  id: string,
  questionId: string,
  answer: unknown
) => Own<Execution, ServiceValidationError | Conflict> = Effect.fnUntraced(function* (id, questionId, given) {
  const [record, { repository, driver, resolver, served }] = [yield* own(id), yield* outsideTransaction]
  yield* requirePerson
  const entries = yield* repository.entries(id)
  const entry = standing(record, entries).find((entry) => entry.id === questionId && entry.kind === "human")
  if (!entry) return yield* new NotFound({ message: "The execution has no such question." })
  const closed = new Conflict({ message: "The question is answered already, or no longer asked." })
  if (entry.status !== "waiting") return yield* closed

  const principal = yield* Principal
  const who = { ...(yield* Effect.orDie(resolver.resolve(principal))), principal }
  const workflow = served.get(record.workflow)
  const found = workflow
    ? yield* driver.actingAs(who, findReader(workflow, record, entries, questionId))
    : Result.fail(notServed(record.workflow))
  if (Result.isFailure(found)) {
    if (!found.failure) return yield* closed
    // So that the execution says it too.
    yield* driver.wake(record)
    return yield* new Conflict({ message: `The answer was not taken. ${found.failure.message}` })
  }
  const reader = found.success
  const { answer: value = null } = yield* (yield* reader.decode(given === undefined ? {} : { answer: given })).json
  const answered = { ...entry, status: "completed", value, endedAt: yield* Clock.currentTimeMillis } as const
  if (!(yield* repository.answer(id, answered))) return yield* closed
  // A pass that has begun since the write sees the answer, and one that began before it is the one to wake.
  yield* driver.wake(yield* own(id), principal)
  return yield* get(id)
})

/** Ends an execution, cancels its agents' runs and withdraws their approvals. One that has ended is left as it is. */
export const cancel: (id: string) => Own<Execution> = Effect.fnUntraced(function* (id) {
  yield* own(id)
  const { repository, driver } = yield* outsideTransaction
  if (yield* repository.settle(id, undefined, { status: "cancelled", endedAt: yield* Clock.currentTimeMillis })) {
    yield* driver.wake(yield* own(id))
  }
  yield* driver.halt(id)
  return yield* get(id)
})
