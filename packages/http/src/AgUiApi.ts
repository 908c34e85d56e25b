import { withRunLifecycle } from "effect/ai/AgUi"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Agent } from "effect-spec-agents/agent"
import { type AgentRouter, agentRoutes, type AgentRoutes } from "./internal/agentRouter.ts"
import { ending, Translation } from "./internal/agUi/events.ts"
import { readInput } from "./internal/agUi/input.ts"
import { interruptsOf } from "./internal/agUi/interrupts.ts"
import { takeTurn } from "./internal/agUi/turn.ts"
import { frameStream } from "./internal/responses.ts"
import { param } from "./internal/routes.ts"
import { bodyLimit, type Options } from "./internal/thread/request.ts"
import { follow } from "./internal/thread/runs.ts"

export type { Options }

const respond = Effect.fnUntraced(function* ({ named, fork }: AgentRouter, maxBodyBytes: number) {
  const agent = yield* named(yield* param("agent"))
  const input = yield* readInput(maxBodyBytes)
  const thread = { id: input.threadId, agent, fork }
  const { turn, after } = yield* takeTurn(thread, input)
  const { runId } = turn
  const translation = new Translation(runId, input.messages)

  const events = follow(thread, turn, after).pipe(
    Stream.mapEffect((event) =>
      event.type === "at_rest"
        ? Effect.map(interruptsOf(event.run), (interrupts) => [
            ...translation.close(),
            ending(input, event.run, interrupts)
          ])
        : Effect.succeed(translation.next(event))
    ),
    Stream.flattenIterable,
    Stream.prepend(translation.rewind(after)),
    // The run is only held up, as by a server that stops. Posting the same messages again takes it further.
    Stream.catchTag("PreconditionFailed", ({ code, message }) =>
      Stream.fromArray([...translation.close(), { type: "RUN_ERROR", code, message, metadata: { runId } }] as const)
    ),
    withRunLifecycle(input)
  )
  return yield* frameStream(Stream.map(events, (event) => `data: ${JSON.stringify(event)}\n\n`))
})

/**
 * `POST /agents/:agent/ag-ui`, for chat front ends. A thread is one of the caller's conversations, and approvals are
 * interrupts. It throws if two agents share a name.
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
