import * as Array from "effect/Array"
import * as Effect from "effect/Effect"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Stream from "effect/Stream"
import { type CurrentPrincipal, NotFound, type NotPermitted } from "effect-spec-agents"
import { type Agent, AgentStore, Attachments, type Run, type RunEvent, Runs } from "effect-spec-agents/agent"
import { attachmentIdOf, briefRun, partsOf, type StoredMessage } from "#agent"
import type { AgentRouter } from "../agentRouter.ts"
import type { Content, PostedFile } from "./content.ts"

// A thread is the caller's conversation under an id that a chat client chose.

export interface Thread {
  readonly id: string
  readonly agent: Agent.Agent
  readonly fork: AgentRouter["fork"]
}

/** A user's message, under its client's id for it. */
export interface Prompt extends Content {
  readonly id: string
}

/** The run that a request is about. */
export interface Turn {
  readonly runId: string
  /** Waits for the work that the request began, if it began any. */
  readonly result: Effect.Effect<unknown, Agent.StartError>
}

export type Services = AgentStore | CurrentPrincipal | HttpServerRequest

const exists = <E, R>(lookup: Effect.Effect<unknown, E | NotFound, R>) =>
  Effect.catchIf(
    Effect.as(lookup, true),
    (error) => error instanceof NotFound,
    () => Effect.succeed(false)
  )

const openThread = Effect.fnUntraced(function* ({ id, agent }: Thread) {
  const { conversations } = yield* AgentStore
  if (yield* exists(conversations.get(id))) return
  // Another request may be creating it too.
  yield* Effect.catchTag(conversations.create({ id, agent: agent.name, metadata: {} }), "StoreError", (error) =>
    Effect.mapError(conversations.get(id), () => error)
  )
})

/** What tells one posted file from another. */
const fingerprint = (file: PostedFile): Effect.Effect<string> =>
  typeof file === "string"
    ? Effect.succeed(file)
    : Effect.promise(async () => new Uint8Array(await crypto.subtle.digest("SHA-256", file.content.slice())).join())

/** A thread's newest messages, oldest first. */
export const lastRows: (
  thread: Thread,
  limit: number
) => Effect.Effect<ReadonlyArray<StoredMessage>, Runs.LookupError, Services> = Effect.fnUntraced(
  function* ({ id }: Thread, limit: number) {
    const { count, slice } = yield* (yield* AgentStore).conversations.messages(id)
    return yield* slice({ offset: Math.max(0, (yield* count) - limit), limit, ordering: [] })
  },
  Effect.catchTag("NotFound", () => Effect.succeed([]))
)

/** Of two requests that post one message at once, both store its files, and the run has only those of one. */
const leftOver = Effect.fnUntraced(function* (thread: Thread, runId: string, uploaded: ReadonlyArray<string>) {
  const rows = uploaded.length > 0 ? yield* lastRows(thread, 20) : []
  const prompt = rows.find((row) => row.runId === runId && row.message.role === "user")
  return prompt
    ? Array.difference(
        uploaded,
        partsOf(prompt.message).flatMap((part) => attachmentIdOf(part) ?? [])
      )
    : []
})

/** Stores a message's files for the run that `start` begins, and takes back those that it does not get. */
const withFiles = <E, R>(
  thread: Thread,
  files: ReadonlyArray<PostedFile>,
  start: (ids: ReadonlyArray<string>) => Effect.Effect<Turn, E, R>
) => {
  const uploaded: Array<string> = []
  const idOf = (file: PostedFile) =>
    typeof file === "string"
      ? Effect.succeed(file)
      : Effect.map(Attachments.upload(file), ({ id }) => (uploaded.push(id), id))
  const remove = (ids: ReadonlyArray<string>) => Effect.forEach(ids, Attachments.remove)
  return Effect.forEach(files, idOf).pipe(
    Effect.flatMap(start),
    Effect.tapError(() => Effect.ignore(remove(uploaded))),
    Effect.tap(({ runId }) => Effect.ignore(Effect.flatMap(leftOver(thread, runId, uploaded), remove)))
  )
}

/** A run that the request did not set to work. */
export const rejoin = (runId: string): Turn => ({ runId, result: Effect.void })

/** Goes on with a run. Answers that come again are no leave to pass a step limit that it has reached since. */
export const resumeAfter: (
  thread: Thread,
  runId: string,
  answers: ReadonlyArray<unknown>
) => Effect.Effect<Turn, Agent.StartError, Services> = Effect.fnUntraced(function* ({ agent, fork }, runId, answers) {
  const isRepeat = answers.length > 0 && (yield* briefRun(runId)).status === "step_limit"
  return isRepeat ? rejoin(runId) : yield* fork(agent, { runId })
})

/** The run of a message. The same id and content name the same run, so that a repeated request runs nothing twice. */
export const nameOf = (
  protocol: string,
  thread: Thread,
  { id, text, files }: Prompt
): Effect.Effect<Runs.Named, NotPermitted, CurrentPrincipal> =>
  Effect.flatMap(Effect.forEach(files, fingerprint), (prints) =>
    Runs.named(protocol, thread.agent.name, thread.id, id, text, ...prints)
  )

/** Starts the run of this name, or finds it. */
export const startOnce: (
  thread: Thread,
  name: Runs.Named,
  content: Content
) => Effect.Effect<Turn, Agent.StartError, Services> = Effect.fnUntraced(function* (
  thread,
  { runId, once },
  { text, files }
) {
  // It has its files stored already, and whoever follows it takes it further if need be.
  if (yield* exists((yield* AgentStore).runs.get(runId))) return rejoin(runId)
  return yield* withFiles(thread, files, (attachments) =>
    Effect.andThen(
      openThread(thread),
      once(thread.fork(thread.agent, { prompt: { text, attachments }, conversationId: thread.id }))
    )
  )
})

/** The id of the run that spoke last in a thread, if it has one. */
export const newestRun = (thread: Thread): Effect.Effect<string | undefined, Runs.LookupError, Services> =>
  Effect.map(lastRows(thread, 1), ([last]) => last?.runId)

/** Whether the caller has this run, in this thread. The id may be any text that a client posted. */
export const hasRun = ({ id, agent }: Thread, runId: string): Effect.Effect<boolean, Runs.LookupError, Services> =>
  AgentStore.use(({ runs }) => runs.get(runId)).pipe(
    Effect.map((run) => run.conversationId === id && run.agent === agent.name),
    Effect.catchTag("NotFound", () => Effect.succeed(false))
  )

export const isOver = ({ status }: Run): boolean =>
  status !== "running" && status !== "awaiting_approval" && status !== "step_limit"

/** What a client is shown for a call that a run which is over never answered. */
export const noResult: { readonly error: { readonly code: string; readonly message: string } } = {
  error: { code: "interrupted", message: "The run ended without a result for this call." }
}

/** Its approvals may have been decided elsewhere, and nobody else goes on with it. */
const needsFollowing = ({ status, approvals }: Run) =>
  status === "running" || (status === "awaiting_approval" && approvals.length === 0)

/** A run among the thread's others, in the order to send them. One that has work left may have to wait for it. */
export const aroundTurn: (
  thread: Thread,
  runId: string,
  others: ReadonlyArray<string>
) => Effect.Effect<ReadonlyArray<string>, Runs.LookupError, Services> = Effect.fnUntraced(
  function* (thread, runId, others) {
    const [before, after]: [Array<string>, Array<string>] = [[], []]
    for (const other of new Set(others)) {
      if (other === runId || !(yield* hasRun(thread, other))) continue
      const side = needsFollowing(yield* briefRun(other)) ? after : before
      side.push(other)
    }
    return [...before, runId, ...after]
  }
)

/** The last that a follower hears: the run has ended, or waits for someone. */
export interface AtRest {
  readonly type: "at_rest"
  readonly run: Run
}

type Followed = Stream.Stream<RunEvent | AtRest, Agent.StartError, Services>

/** A run's events after the id `after`, through every pause that is over already. */
export const follow = ({ agent, fork }: Thread, turn: Turn, after: number): Followed => {
  const { runId } = turn
  const unsent = Stream.map(
    Stream.suspend(() => Runs.events(runId, after)),
    (event) => ((after = event.id), event)
  )
  const from = ({ result }: Turn): Followed => {
    const rest = Effect.gen(function* () {
      yield* result
      const run = yield* briefRun(runId)
      return needsFollowing(run)
        ? from(yield* fork(agent, { runId }))
        : Stream.concat(unsent, Stream.succeed<AtRest>({ type: "at_rest", run }))
    })
    return Stream.concat(unsent, Stream.unwrap(rest))
  }
  return from(turn)
}
