import * as Effect from "effect/Effect"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Stream from "effect/Stream"
import { type CurrentPrincipal, NotFound, type NotPermitted } from "effect-spec-agents"
import { type Agent, AgentStore, Attachments, type Run, type RunEvent, Runs } from "effect-spec-agents/agent"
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

/** Stores a message's files for the run that `start` begins, and takes them back if it does not begin. */
const withFiles = <A, E, R>(
  files: ReadonlyArray<PostedFile>,
  start: (ids: Array<string>) => Effect.Effect<A, E, R>
) => {
  const uploaded: Array<string> = []
  const idOf = (file: PostedFile) =>
    typeof file === "string"
      ? Effect.succeed(file)
      : Effect.map(Attachments.upload(file), ({ id }) => (uploaded.push(id), id))
  return Effect.tapError(Effect.flatMap(Effect.forEach(files, idOf), start), () =>
    Effect.ignore(Effect.forEach(uploaded, Attachments.remove))
  )
}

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
  if (yield* exists((yield* AgentStore).runs.get(runId))) return { runId, result: Effect.void }
  return yield* withFiles(files, (attachments) =>
    Effect.andThen(
      openThread(thread),
      once(thread.fork(thread.agent, { prompt: { text, attachments }, conversationId: thread.id }))
    )
  )
})

/** The id of a thread's newest run, if it has one. */
export const newestRun: (thread: Thread) => Effect.Effect<string | undefined, Runs.LookupError, Services> =
  Effect.fnUntraced(
    function* ({ id }) {
      const { count, slice } = yield* (yield* AgentStore).conversations.messages(id)
      const [last] = yield* slice({ offset: Math.max(0, (yield* count) - 1), limit: 1, ordering: [] })
      return last?.runId
    },
    Effect.catchTag("NotFound", () => Effect.undefined)
  )

/** Whether the caller has this run, in this thread. */
export const hasRun = ({ id, agent }: Thread, runId: string): Effect.Effect<boolean, Runs.LookupError, Services> =>
  AgentStore.use(({ runs }) => runs.get(runId)).pipe(
    Effect.map((run) => run.conversationId === id && run.agent === agent.name),
    Effect.catchTag("NotFound", () => Effect.succeed(false))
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
      const run = yield* Runs.get(runId)
      // Its approvals may have been decided elsewhere, and nobody else goes on with it.
      const mayGoOn = run.status === "running" || (run.status === "awaiting_approval" && run.approvals.length === 0)
      return mayGoOn
        ? from(yield* fork(agent, { runId }))
        : Stream.concat(unsent, Stream.succeed<AtRest>({ type: "at_rest", run }))
    })
    return Stream.concat(unsent, Stream.unwrap(rest))
  }
  return from(turn)
}
