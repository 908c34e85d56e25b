import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import * as Struct from "effect/Struct"
import { Refusal } from "effect-spec-agents"
import {
  type Agent,
  AgentStore,
  DecideApproval,
  DeleteConversation,
  GetApproval,
  ListApprovals,
  ListConversationRuns,
  ListConversations,
  ListMessages,
  type Run,
  Runs,
  WithdrawApproval
} from "effect-spec-agents/agent"
import { briefRun } from "#agent"
import { Arguments } from "#kernel"
import { type AgentRouter, agentRoutes, type AgentRoutes } from "./internal/agentRouter.ts"
import { jsonBody } from "./internal/body.ts"
import { callSpec, callWithQuery } from "./internal/callSpec.ts"
import { eventStream, json, noMoreEvents } from "./internal/responses.ts"
import { lastEventId, noBody, param } from "./internal/routes.ts"
import { cutOff, ifCutOff } from "./internal/stopping.ts"
import { staffEvents } from "./internal/thread/staff.ts"

const StartBody = Arguments.make(
  "start a run",
  Schema.Struct({
    prompt: Schema.String,
    attachments: Schema.optionalKey(Schema.Array(Schema.String)),
    conversationId: Schema.optionalKey(Schema.String)
  })
)

const startBody = Effect.gen(function* () {
  const body = yield* jsonBody
  // A prompt is kept as it was typed, even with characters that no argument may hold.
  const typed = typeof body["prompt"] === "string" ? body["prompt"] : undefined
  const { value } = yield* StartBody.decode(typed === undefined ? body : { ...body, prompt: "" })
  return {
    prompt: { text: typed ?? value.prompt, attachments: value.attachments },
    conversationId: value.conversationId
  }
})

const id = param("id")

/** A client that is not told the id of a run that has begun would begin another. */
const refusalFor = (runId: string, { status, error }: Refusal.Refusal) => json({ runId, error }, status)

const mayGoOn: ReadonlyArray<Run["status"]> = ["running", "awaiting_approval", "step_limit"]

const routes = Effect.fnUntraced(function* ({ add, named, fork }: AgentRouter) {
  const advance = Effect.fnUntraced(function* (agent: Agent.Agent, what: Parameters<Agent.Agent["fork"]>[0]) {
    const { runId, events, result } = yield* fork(agent, what).pipe(
      Effect.tap(({ runId }) => ifCutOff(refusalFor(runId, cutOff("Resume its run, and do not start another.")))),
      Effect.uninterruptible
    )
    if ((yield* HttpServerRequest).headers["accept"]?.toLowerCase().includes("text/event-stream")) {
      return yield* eventStream(events)
    }
    return yield* Effect.matchCauseEffect(result, {
      onSuccess: (run) => Effect.succeed(json(run)),
      onFailure: (cause) => Effect.map(Refusal.fromCause(cause), (refusal) => refusalFor(runId, refusal))
    })
  })

  const start = Effect.gen(function* () {
    const agent = yield* named(yield* param("agent"))
    const { headers } = yield* HttpServerRequest
    return yield* Runs.withKey(headers["idempotency-key"])(advance(agent, yield* startBody))
  })

  const resume = Effect.gen(function* () {
    yield* noBody
    const run = yield* (yield* AgentStore).runs.get(yield* id)
    return yield* advance(yield* named(run.agent), { runId: run.id })
  })

  const events = Effect.gen(function* () {
    const { runId, status } = yield* briefRun(yield* id)
    const unsent = Runs.events(runId, yield* lastEventId)
    if (mayGoOn.includes(status)) return yield* eventStream(unsent)
    const rest = yield* Stream.runCollect(unsent)
    return rest.length > 0 ? yield* eventStream(Stream.fromArray(rest)) : noMoreEvents
  })

  const { ping = Effect.void } = yield* AgentStore
  const health = Effect.match(ping, {
    onSuccess: () => json({ status: "ok" }),
    onFailure: () => json({ status: "store_unavailable" }, 503)
  })

  yield* (yield* HttpRouter.HttpRouter).add("GET", "/health", health)
  yield* add("POST", "/agents/:agent/runs", start)
  yield* add("GET", "/runs/:id", id.pipe(Effect.flatMap(briefRun), Effect.map(json)))
  yield* add("GET", "/runs/:id/events", events)
  yield* add("POST", "/runs/:id/resume", resume)
  const cancel = noBody.pipe(Effect.andThen(id), Effect.flatMap(Runs.cancel))
  yield* add(
    "POST",
    "/runs/:id/cancel",
    Effect.map(cancel, (run) => json(Struct.omit(run, ["steps"])))
  )
  yield* add("GET", "/approvals", callWithQuery(ListApprovals))
  yield* add("GET", "/approvals/:id", callWithQuery(GetApproval))
  yield* add(
    "POST",
    "/approvals/:id",
    Effect.flatMap(jsonBody, (body) => callSpec(DecideApproval, body))
  )
  yield* add("POST", "/approvals/:id/withdraw", Effect.andThen(noBody, callSpec(WithdrawApproval, {})))
  yield* add("GET", "/conversations", callWithQuery(ListConversations))
  yield* add("GET", "/conversations/:id/messages", callWithQuery(ListMessages))
  yield* add("GET", "/conversations/:id/runs", callWithQuery(ListConversationRuns))
  yield* add(
    "GET",
    "/conversations/:id/events",
    Effect.flatMap(Effect.zipWith(id, lastEventId, staffEvents), eventStream)
  )
  yield* add("DELETE", "/conversations/:id", callSpec(DeleteConversation, {}))
})

/**
 * The routes that start, follow and resume runs of these agents, and list conversations. They decide the approvals of
 * those runs, and of every spec that is mounted on the same store. It throws if two agents share a name.
 *
 * ```ts
 * const Routes = Layer.merge(RunsApi.layer([Support]), SpecsApi.layer(specs))
 * ```
 */
export const layer = <const Agents extends ReadonlyArray<Agent.Any>>(agents: Agents): AgentRoutes<Agents> =>
  agentRoutes(agents, routes)
