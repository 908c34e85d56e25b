import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { HttpServerRequest, ParsedSearchParams } from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { Refusal } from "effect-spec-agents"
import { type Agent, Runs } from "effect-spec-agents/agent"
import { Arguments } from "#kernel"
import { type AgentRouter, agentRoutes, type AgentRoutes } from "./internal/agentRouter.ts"
import { chunksOf } from "./internal/chat/chunks.ts"
import { historyOf } from "./internal/chat/history.ts"
import { type PostedPart, readChatId, readInput } from "./internal/chat/input.ts"
import type { Chunk, Descriptor, Metadata } from "./internal/chat/protocol.ts"
import { takeTurn } from "./internal/chat/turn.ts"
import { unseenBy } from "./internal/chat/unseen.ts"
import { frameStream, json, noMoreEvents } from "./internal/responses.ts"
import { noBody, param } from "./internal/routes.ts"
import { bodyLimit, type Options } from "./internal/thread/request.ts"
import { follow, hasRun, newestRun, type Thread, type Turn } from "./internal/thread/runs.ts"

export type { Descriptor, Metadata, Options }

const frame = (chunk: Chunk) => `data: ${JSON.stringify(chunk)}\n\n`

/** Streams a run's reply, less what the client's copy of it holds. */
const reply = (thread: Thread, turn: Turn, held: ReadonlyArray<PostedPart> = []) => {
  const unseen = unseenBy(held)
  return chunksOf(turn.runId, follow(thread, turn, 0)).pipe(
    Stream.mapArray((batch) => [batch.flatMap(unseen).map(frame).join("")]),
    Stream.catchCause((cause) =>
      Cause.hasInterruptsOnly(cause)
        ? Stream.empty
        : Stream.fromEffect(
            Effect.map(Refusal.fromCause(cause), ({ error }) => frame({ type: "error", errorText: error.message }))
          )
    ),
    Stream.concat(Stream.succeed("data: [DONE]\n\n")),
    frameStream,
    Effect.map(HttpServerResponse.setHeader("x-vercel-ai-ui-message-stream", "v1"))
  )
}

const HistoryQuery = Arguments.make(
  "a chat's history",
  Schema.Struct({ before: Schema.optionalKey(Schema.Int.check(Schema.isGreaterThan(0))) })
)

const routes = Effect.fnUntraced(function* ({ add, named, fork }: AgentRouter, maxBodyBytes: number) {
  const namedAgent = Effect.flatMap(param("agent"), named)
  const namedThread = Effect.gen(function* () {
    return { agent: yield* namedAgent, id: yield* readChatId(yield* param("id")), fork }
  })
  const newest = Effect.fnUntraced(function* (thread: Thread) {
    const runId = yield* newestRun(thread)
    return runId !== undefined && (yield* hasRun(thread, runId)) ? runId : undefined
  })

  const post = Effect.gen(function* () {
    const agent = yield* namedAgent
    const input = yield* readInput(maxBodyBytes)
    const thread = { id: input.chatId, agent, fork }
    return yield* reply(thread, yield* takeTurn(thread, input), input.reply?.parts)
  })

  // A run that has ended is sent too: it may have ended just after the page loaded its history, or lost its connection.
  const resume = Effect.gen(function* () {
    const thread = yield* namedThread
    const runId = yield* newest(thread)
    return runId === undefined ? noMoreEvents : yield* reply(thread, { runId, result: Effect.void })
  })

  const history = Effect.gen(function* () {
    const { id } = yield* namedThread
    const { value } = yield* HistoryQuery.decode(yield* ParsedSearchParams)
    const { pathname } = new URL((yield* HttpServerRequest).originalUrl, "http://localhost")
    return json(yield* historyOf(id, value.before ?? Infinity, pathname.split("/").slice(0, -5).join("/")))
  })

  const stop = Effect.gen(function* () {
    yield* noBody
    const runId = yield* newest(yield* namedThread)
    // A click that comes late must not withdraw what the run has asked for meanwhile.
    const isRunning = runId !== undefined && (yield* Runs.get(runId)).status === "running"
    return json({ stopped: isRunning && (yield* Runs.cancel(runId)).status === "cancelled" })
  })

  yield* add("POST", "/agents/:agent/chat", post)
  yield* add("GET", "/agents/:agent/chat/:id/stream", resume)
  yield* add("GET", "/agents/:agent/chat/:id/messages", history)
  yield* add("POST", "/agents/:agent/chat/:id/stop", stop)
})

/**
 * The routes under `/agents/:agent/chat`, for the AI SDK's `useChat`. A chat is one of the caller's conversations, and
 * each run is one reply. It throws if two agents share a name.
 */
export const layer = <const Agents extends ReadonlyArray<Agent.Any>>(
  agents: Agents,
  options: Options = {}
): AgentRoutes<Agents> => {
  const maxBodyBytes = bodyLimit("ChatApi", options)
  return agentRoutes(agents, (agentRouter) => routes(agentRouter, maxBodyBytes))
}
