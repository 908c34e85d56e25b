import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { HttpServerRequest, ParsedSearchParams } from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { Refusal } from "effect-spec-agents"
import { type Agent, Runs } from "effect-spec-agents/agent"
import { briefRun } from "#agent"
import { Arguments } from "#kernel"
import { type AgentRouter, agentRoutes, type AgentRoutes } from "./internal/agentRouter.ts"
import { historyOf } from "./internal/chat/history.ts"
import { readChatId, readInput } from "./internal/chat/input.ts"
import { outlineOf } from "./internal/chat/outline.ts"
import type { Chunk, Descriptor, Metadata } from "./internal/chat/protocol.ts"
import { type Chunks, replyTo, resumed } from "./internal/chat/replies.ts"
import { takeTurn } from "./internal/chat/turn.ts"
import { frameStream, json, noMoreEvents } from "./internal/responses.ts"
import { noBody, param } from "./internal/routes.ts"
import { bodyLimit, type Options } from "./internal/thread/request.ts"
import { hasRun } from "./internal/thread/runs.ts"

export type { Descriptor, Metadata, Options }

const frame = (chunk: Chunk) => `data: ${JSON.stringify(chunk)}\n\n`

const send = (chunks: Chunks) =>
  chunks.pipe(
    Stream.mapArray((batch) => [batch.map(frame).join("")]),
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

const HistoryQuery = Arguments.make(
  "a chat's history",
  Schema.Struct({ before: Schema.optionalKey(Schema.Int.check(Schema.isGreaterThan(0))) })
)

const routes = Effect.fnUntraced(function* ({ add, named, fork }: AgentRouter, maxBodyBytes: number) {
  const namedAgent = Effect.flatMap(param("agent"), named)
  const namedThread = Effect.gen(function* () {
    return { agent: yield* namedAgent, id: yield* readChatId(yield* param("id")), fork }
  })

  const post = Effect.gen(function* () {
    const agent = yield* namedAgent
    const input = yield* readInput(maxBodyBytes)
    const thread = { id: input.chatId, agent, fork }
    return yield* send(replyTo(thread, yield* takeTurn(thread, input), input.reply))
  })

  const resume = Effect.gen(function* () {
    const chunks = yield* resumed(yield* namedThread)
    return chunks ? yield* send(chunks) : noMoreEvents
  })

  const history = Effect.gen(function* () {
    const { id } = yield* namedThread
    const { value } = yield* HistoryQuery.decode(yield* ParsedSearchParams)
    const { pathname } = new URL((yield* HttpServerRequest).originalUrl, "http://localhost")
    return json(yield* historyOf(id, value.before, pathname.split("/").slice(0, -5).join("/")))
  })

  const stop = Effect.gen(function* () {
    yield* noBody
    const thread = yield* namedThread
    const runId = (yield* outlineOf(thread.id)).prompts.at(-1)?.runId
    // A click that comes late must not withdraw what this run has asked for meanwhile, or stop an earlier one.
    const isRunning =
      runId !== undefined && (yield* hasRun(thread, runId)) && (yield* briefRun(runId)).status === "running"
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
 *
 * ```ts
 * const Routes = ChatApi.layer([Support]) // POST /agents/support/chat
 * ```
 */
export const layer = <const Agents extends ReadonlyArray<Agent.Any>>(
  agents: Agents,
  options: Options = {}
): AgentRoutes<Agents> => {
  const maxBodyBytes = bodyLimit("ChatApi", options)
  return agentRoutes(agents, (agentRouter) => routes(agentRouter, maxBodyBytes))
}
