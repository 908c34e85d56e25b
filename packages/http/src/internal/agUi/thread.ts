import * as Effect from "effect/Effect"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import {
  type CurrentPrincipal,
  dispatch,
  type KernelError,
  NotFound,
  Principal,
  ServiceValidationError
} from "effect-spec-agents"
import { type Agent, AgentStore, type Approvers, Attachments, DecideApproval, Runs } from "effect-spec-agents/agent"
import type { AgentRouter } from "../agentRouter.ts"
import type { PostedFile } from "./content.ts"
import type { Answer, Input } from "./input.ts"
import { origin } from "../caller.ts"

/** The run that a request is about, and the last of its events that the client is known to have. */
export interface Turn {
  readonly handle: Agent.RunHandle
  readonly after: number
}

const exists = <E, R>(lookup: Effect.Effect<unknown, E | NotFound, R>) =>
  Effect.catchIf(
    Effect.as(lookup, true),
    (error) => error instanceof NotFound,
    () => Effect.succeed(false)
  )

/** A thread is the principal's conversation of that id. */
const openThread = Effect.fnUntraced(function* (agent: Agent.Agent, id: string) {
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

const newestRun = Effect.fnUntraced(function* (threadId: string) {
  const { conversations } = yield* AgentStore
  const none = ServiceValidationError.at(["messages"], "Expected a user message at the end.")
  const { count, slice } = yield* Effect.catchTag(conversations.messages(threadId), "NotFound", () => none)
  const [last] = yield* slice({ offset: Math.max(0, (yield* count) - 1), limit: 1, ordering: [] })
  return last ? last.runId : yield* none
})

/** The run that an interrupt holds up. Only those of the principal's own thread can be answered here. */
const runOf = Effect.fnUntraced(
  function* (agent: Agent.Agent, threadId: string, { id }: Answer) {
    const { approvals, runs } = yield* AgentStore
    const { owner, rootRunId, runId: asker } = yield* approvals.get(id)
    const runId = rootRunId ?? asker
    const run = runId !== undefined && owner.id === (yield* Principal).id && (yield* runs.get(runId))
    return run && run.conversationId === threadId && run.agent === agent.name ? run.id : yield* new NotFound()
  },
  Effect.catchTag("NotFound", () => new NotFound({ message: "This thread has no such interrupt." }))
)

/** An approval that is not the caller's to decide stays open, and one that is decided already stays as it is. */
const decide = Effect.fnUntraced(function* (answer: Answer, at: number) {
  yield* dispatch(DecideApproval, answer, { call: yield* origin }).pipe(
    Effect.catchTag(["NotPermitted", "Conflict"], () => Effect.void),
    Effect.catchTag("ServiceValidationError", ({ issues }) => {
      const posted = issues.map(({ path: [field, ...rest], ...issue }) => ({
        ...issue,
        path: ["resume", at, "payload", field === "reason" ? field : "editedArgs", ...rest]
      }))
      return new ServiceValidationError({ issues: posted })
    })
  )
})

/** Does what a request asks: starts its message's run, answers interrupts, or rejoins the thread's newest run. */
export const takeTurn: (
  agentRouter: AgentRouter,
  agent: Agent.Agent,
  input: Input
) => Effect.Effect<
  Turn,
  Agent.StartError | KernelError,
  AgentStore | Approvers | DecideApproval | CurrentPrincipal | HttpServerRequest
> = Effect.fnUntraced(function* ({ fork }, agent, { threadId, prompt, answers }) {
  const { runs } = yield* AgentStore
  const interrupted = yield* Effect.forEach(answers, (answer) => runOf(agent, threadId, answer))

  if (prompt) {
    const { id, text, files } = prompt
    const prints = yield* Effect.forEach(files, fingerprint)
    const { runId, once } = yield* Runs.named("ag-ui", agent.name, threadId, id, text, ...prints)
    // A client may post the interrupted run's own message again beside its answers.
    if (!interrupted.includes(runId)) {
      if (answers.some(({ approve }) => approve)) {
        const message = "A new message withdraws what is pending. Send the approval first, or cancel the interrupt."
        return yield* ServiceValidationError.at(["resume"], message)
      }
      const start = (attachments: ReadonlyArray<string>) =>
        Effect.andThen(
          openThread(agent, threadId),
          once(fork(agent, { prompt: { text, attachments }, conversationId: threadId }))
        )
      // A message that is posted again has its files stored already, and its run is found by name.
      const isRepeat = files.length > 0 && (yield* exists(runs.get(runId)))
      return { handle: yield* isRepeat ? start(prints) : withFiles(files, start), after: 0 }
    }
  }

  const runId = interrupted.at(-1) ?? (yield* newestRun(threadId))
  yield* Effect.forEach(answers, decide, { discard: true })
  // Whoever answers an interrupt has been sent all that came before it.
  const answered = new Set(answers.map(({ id }) => id))
  const raised = (answers.length > 0 ? yield* runs.events(runId, 0) : []).findLast(
    (event) => event.type === "approval_requested" && answered.has(event.approval.id)
  )
  return { handle: yield* fork(agent, { runId }), after: raised?.id ?? 0 }
})
