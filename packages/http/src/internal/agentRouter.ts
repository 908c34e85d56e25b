import * as Effect from "effect/Effect"
import type * as HttpRouter from "effect/http/HttpRouter"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { type CurrentPrincipal, DeclarationError, NotFound, Principal, SpecRegistry } from "effect-spec-agents"
import {
  type Agent,
  type AgentStore,
  Approvers,
  ApproveNote,
  DecideApproval,
  DeleteAttachment,
  DeleteConversation,
  EraseNotes,
  GetApproval,
  GetNote,
  ListApprovals,
  ListAttachments,
  ListConversationRuns,
  ListConversations,
  ListMessages,
  ListNotes,
  RunLimits,
  WithdrawApproval
} from "effect-spec-agents/agent"
import { AgentDeps } from "effect-spec-agents/tools"
import { scopeForRuns, watchApprovals } from "#agent"
import type { Authentication } from "../Authentication.ts"
import { origin } from "./caller.ts"
import { type AddRoute, signedInRoutes } from "./routes.ts"
import { ServedRoutes } from "./servedRoutes.ts"
import { serverStopping } from "./stopping.ts"

/** The routes that serve these agents. */
export type AgentRoutes<Agents extends ReadonlyArray<Agent.Any>> = Layer.Layer<
  never,
  never,
  HttpRouter.HttpRouter | AgentStore | Authentication | Agent.Needs<Agents[number]>
>

/** What the APIs that serve agents have in common. */
export interface AgentRouter {
  /** Adds a route for signed-in callers, which may dispatch the host's own specs. */
  readonly add: AddRoute
  readonly named: (name: string) => Effect.Effect<Agent.Agent, NotFound>
  /** Starts or resumes a run as the caller, unless the server is stopping. The run outlasts the request. */
  readonly fork: (
    agent: Agent.Agent,
    what: Parameters<Agent.Agent["fork"]>[0]
  ) => Effect.Effect<Agent.RunHandle, Agent.StartError, AgentStore | CurrentPrincipal | HttpServerRequest>
}

const hostSpecs = SpecRegistry.make(
  ListApprovals,
  GetApproval,
  DecideApproval,
  WithdrawApproval,
  ListConversationRuns,
  ListConversations,
  ListMessages,
  DeleteConversation,
  ListAttachments,
  DeleteAttachment,
  ListNotes,
  GetNote,
  ApproveNote,
  EraseNotes
)

const open = Effect.fnUntraced(function* (agents: ReadonlyArray<Agent.Agent>) {
  const specs = yield* Layer.build(Layer.fresh(Layer.merge(hostSpecs.layer, Approvers.layer(agents))))
  const [add, limits] = [yield* Effect.provideContext(signedInRoutes, specs), yield* RunLimits]
  const served = yield* ServedRoutes
  yield* watchApprovals(agents)

  const server = yield* scopeForRuns
  let isStopping = false
  yield* Scope.addFinalizer(
    server,
    Effect.sync(() => (isStopping = true))
  )

  const agentRouter: AgentRouter = {
    add: (method, path, handler) => {
      if (method === "GET") served.set(path, () => Effect.succeed(true))
      return add(method, path, handler)
    },
    named: (name) => {
      const agent = agents.find((agent) => agent.name === name)
      return agent ? Effect.succeed(agent) : new NotFound({ message: `No agent "${name}" is served here.` })
    },
    fork: Effect.fnUntraced(function* (agent, what) {
      if (isStopping) return yield* serverStopping()
      const { ipAddress, request } = yield* origin
      const deps = AgentDeps.layer({ user: yield* Principal, ipAddress, callContext: { request } })
      return yield* agent.fork(what, limits).pipe(Scope.provide(server), Effect.provide(deps))
    })
  }
  return agentRouter
})

/** Routes for these agents. It throws if two of them share a name. */
export const agentRoutes = <Agents extends ReadonlyArray<Agent.Any>>(
  agents: Agents,
  routes: (agentRouter: AgentRouter) => Effect.Effect<void, never, HttpRouter.HttpRouter | AgentStore>
): AgentRoutes<Agents> => {
  const twice = agents.find(({ name }, at) => agents.findIndex((other) => other.name === name) !== at)
  if (twice) throw new DeclarationError(twice.name, "two agents have this name; rename one, or list it once.")
  // The agents' needs are in the signature, and reach them with the mount's services.
  return Layer.effectDiscard(
    Effect.flatMap(open(agents as ReadonlyArray<Agent.Any> as ReadonlyArray<Agent.Agent>), routes)
  ).pipe(Layer.provide(ServedRoutes.layer))
}
