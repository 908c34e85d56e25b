import type { LanguageModel } from "effect/ai/LanguageModel"
import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import { HttpServerRequest, ParsedSearchParams } from "effect/http/HttpServerRequest"
import type { HttpServerResponse } from "effect/http/HttpServerResponse"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import {
  type AnySpec,
  Arguments,
  DeclarationError,
  dispatch,
  NotFound,
  Principal,
  ServiceValidationError,
  SpecRegistry
} from "effect-spec-agents"
import {
  type Agent,
  AgentStore,
  Approvers,
  DecideApproval,
  DeleteConversation,
  ListApprovals,
  ListConversations,
  ListMessages,
  Runs
} from "effect-spec-agents/agent"
import { AgentDeps } from "effect-spec-agents/tools"
import type { Authentication } from "./Authentication.ts"
import { jsonBody } from "./internal/body.ts"
import { mountServices, origin, signedIn } from "./internal/caller.ts"
import { eventStream, json, orRefusal } from "./internal/responses.ts"

type AnyAgent = Agent.Agent<unknown, LanguageModel>
type NeedsOf<A> = A extends Agent.Agent<infer R, infer M> ? R | M : never

const hostSpecs = SpecRegistry.make(ListApprovals, DecideApproval, ListConversations, ListMessages, DeleteConversation)

const StartBody = Arguments.make(
  "start a run",
  Schema.Struct({ prompt: Schema.String, conversationId: Schema.optionalKey(Schema.String) })
)
const NoBody = Arguments.make("a run", Schema.Struct({}))

const startBody = Effect.gen(function* () {
  const body = yield* jsonBody
  // A prompt is kept as it was typed, even with characters that no argument may hold.
  const typed = typeof body["prompt"] === "string" ? body["prompt"] : undefined
  const { value } = yield* StartBody.decode(typed === undefined ? body : { ...body, prompt: "" })
  return { ...value, prompt: typed ?? value.prompt }
})

const noBody = Effect.flatMap(jsonBody, NoBody.decode)
const id = Effect.map(HttpRouter.params, (params) => params["id"]!)

const lastEventId = HttpServerRequest.use(({ headers: { "last-event-id": given = "" } }) =>
  /^\d{0,9}$/.test(given)
    ? Effect.succeed(Number(given))
    : ServiceValidationError.at(["Last-Event-ID"], "Expected the id of an event of this run.")
)

const callSpec = Effect.fnUntraced(function* <S extends AnySpec>(spec: S, args: object) {
  return json(yield* dispatch(spec, { ...args, ...(yield* HttpRouter.params) }, { call: yield* origin }))
})

const list = <S extends AnySpec>(spec: S) => ParsedSearchParams.use((query) => callSpec(spec, query))

const routes = Effect.fnUntraced(function* (agents: ReadonlyArray<Agent.Agent>) {
  // Runs belong to the server, so they outlast the request that began them.
  const [router, server] = [yield* HttpRouter.HttpRouter, yield* Effect.scope]
  const services = yield* mountServices<AgentStore | Authentication>()
  const host = yield* Layer.build(Layer.merge(hostSpecs.layer, Approvers.layer(agents)))

  const add = <E, R>(
    method: "GET" | "POST" | "DELETE",
    path: HttpRouter.PathInput,
    handler: Effect.Effect<HttpServerResponse, E, R>
  ) =>
    router.add(
      method,
      path,
      orRefusal(signedIn(handler)).pipe(Effect.provideContext(host), Effect.provideContext(services))
    )

  const named = (name: string | undefined) => {
    const agent = agents.find((agent) => agent.name === name)
    return agent ? Effect.succeed(agent) : Effect.fail(new NotFound({ message: `No agent "${name}" is served here.` }))
  }

  const advance = Effect.fnUntraced(function* (agent: Agent.Agent, what: Parameters<Agent.Agent["fork"]>[0]) {
    const { ipAddress, request } = yield* origin
    const deps = AgentDeps.layer({ user: yield* Principal, ipAddress, callContext: { request } })
    const run = yield* agent.fork(what).pipe(Scope.provide(server), Effect.provide(deps))
    const streams = request?.headers["accept"]?.toLowerCase().includes("text/event-stream")
    return streams ? yield* eventStream(run.events) : json(yield* run.result)
  })

  const start = Effect.gen(function* () {
    const agent = yield* named((yield* HttpRouter.params)["agent"])
    const { headers } = yield* HttpServerRequest
    return yield* Runs.withKey(headers["idempotency-key"])(advance(agent, yield* startBody))
  })

  const resume = Effect.gen(function* () {
    yield* noBody
    const run = yield* (yield* AgentStore).runs.get(yield* id)
    return yield* advance(yield* named(run.agent), { runId: run.id })
  })

  const events = Effect.gen(function* () {
    const { runId } = yield* Runs.get(yield* id)
    return yield* eventStream(Runs.events(runId, yield* lastEventId))
  })

  yield* router.add("GET", "/health", json({ status: "ok" }))
  yield* add("POST", "/agents/:agent/runs", start)
  yield* add("GET", "/runs/:id", id.pipe(Effect.flatMap(Runs.get), Effect.map(json)))
  yield* add("GET", "/runs/:id/events", events)
  yield* add("POST", "/runs/:id/resume", resume)
  yield* add("POST", "/runs/:id/cancel", noBody.pipe(Effect.andThen(id), Effect.flatMap(Runs.cancel), Effect.map(json)))
  yield* add("GET", "/approvals", list(ListApprovals))
  yield* add(
    "POST",
    "/approvals/:id",
    Effect.flatMap(jsonBody, (body) => callSpec(DecideApproval, body))
  )
  yield* add("GET", "/conversations", list(ListConversations))
  yield* add("GET", "/conversations/:id/messages", list(ListMessages))
  yield* add("DELETE", "/conversations/:id", callSpec(DeleteConversation, {}))
})

/**
 * The routes that start, follow and resume runs of these agents, decide their approvals and list conversations. It
 * throws if two agents share a name.
 */
export const layer = <const Agents extends ReadonlyArray<AnyAgent>>(
  agents: Agents
): Layer.Layer<never, never, HttpRouter.HttpRouter | AgentStore | Authentication | NeedsOf<Agents[number]>> => {
  const twice = agents.find(({ name }, at) => agents.findIndex((other) => other.name === name) !== at)
  if (twice) throw new DeclarationError(twice.name, "two agents have this name; rename one, or list it once.")
  // The agents' needs are in the signature, and reach them with the mount's services.
  return Layer.effectDiscard(routes(agents as ReadonlyArray<AnyAgent> as ReadonlyArray<Agent.Agent>))
}
