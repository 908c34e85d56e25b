import { withRunLifecycle } from "effect/ai/AgUi"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Agent } from "effect-spec-agents/agent"
import { type AgentRouter, agentRoutes, type AgentRoutes } from "./internal/agentRouter.ts"
import { readInput } from "./internal/agUi/input.ts"
import { eventsOf } from "./internal/agUi/stream.ts"
import { takeTurn } from "./internal/agUi/turn.ts"
import { frameStream } from "./internal/responses.ts"
import { param } from "./internal/routes.ts"
import { bodyLimit, type Options } from "./internal/thread/request.ts"

export type { Options }

const respond = Effect.fnUntraced(function* ({ named, fork }: AgentRouter, maxBodyBytes: number) {
  const agent = yield* named(yield* param("agent"))
  const input = yield* readInput(maxBodyBytes)
  const thread = { id: input.threadId, agent, fork }
  const { turn, after } = yield* takeTurn(thread, input)
  const events = withRunLifecycle(input)(eventsOf(thread, input, turn, after))
  return yield* frameStream(Stream.map(events, (event) => `data: ${JSON.stringify(event)}\n\n`))
})

/**
 * `POST /agents/:agent/ag-ui`, for chat front ends. A thread is one of the caller's conversations, and approvals are
 * interrupts. It throws if two agents share a name.
 *
 * ```ts
 * const Routes = AgUiApi.layer([Support]) // POST /agents/support/ag-ui
 * ```
 */
export const layer = <const Agents extends ReadonlyArray<Agent.Any>>(
  agents: Agents,
  options: Options = {}
): AgentRoutes<Agents> => {
  const maxBodyBytes = bodyLimit("AgUiApi", options)
  return agentRoutes(agents, (agentRouter) =>
    agentRouter.add("POST", "/agents/:agent/ag-ui", respond(agentRouter, maxBodyBytes))
  )
}
