import { withRunLifecycle } from "effect/ai/AgUi"
import type { Event } from "effect/ai/AgUiSchema"
import * as Effect from "effect/Effect"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Stream from "effect/Stream"
import { type CurrentPrincipal, DeclarationError } from "effect-spec-agents"
import { type Agent, type AgentStore, Runs } from "effect-spec-agents/agent"
import { type AgentRouter, agentRoutes, type AgentRoutes } from "./internal/agentRouter.ts"
import { ending, Translation } from "./internal/agUi/events.ts"
import { type Input, readInput } from "./internal/agUi/input.ts"
import { interruptsOf } from "./internal/agUi/interrupts.ts"
import { takeTurn, type Turn } from "./internal/agUi/thread.ts"
import { frameStream } from "./internal/responses.ts"
import { param } from "./internal/routes.ts"

export interface Options {
  /** The size of a request with all the history that its client posts. 8 MiB unless set. */
  readonly maxBodyBytes?: number | undefined
}

type Services = AgentStore | CurrentPrincipal | HttpServerRequest
type Events = Stream.Stream<Event, Agent.StartError, Services>

/** A turn's events, until its run has ended or waits for someone. */
const eventsOf = ({ fork }: AgentRouter, agent: Agent.Agent, input: Input, turn: Turn): Events => {
  const { runId } = turn.handle
  const translation = new Translation(runId, input.messages)
  let { after } = turn

  const unsent = Stream.suspend(() => Runs.events(runId, after)).pipe(
    Stream.map((event) => ((after = event.id), translation.next(event))),
    Stream.flattenIterable
  )

  const follow = ({ result }: Agent.RunHandle): Events => {
    const rest = Effect.gen(function* () {
      yield* result
      const run = yield* Runs.get(runId)
      // Its approvals may have been decided elsewhere, and nobody else goes on with it.
      if (run.status === "running" || (run.status === "awaiting_approval" && run.approvals.length === 0)) {
        return follow(yield* fork(agent, { runId }))
      }
      const interrupts = yield* interruptsOf(run)
      const last = Stream.suspend(() => Stream.fromArray([...translation.close(), ending(input, run, interrupts)]))
      return Stream.concat(unsent, last)
    })
    return Stream.concat(unsent, Stream.unwrap(rest))
  }

  return Stream.concat(Stream.fromArray(translation.rewind(after)), follow(turn.handle)).pipe(
    // The run is only held up, as by a server that stops. Posting the same messages again takes it further.
    Stream.catchTag("PreconditionFailed", ({ code, message }) =>
      Stream.fromArray([...translation.close(), { type: "RUN_ERROR", code, message, metadata: { runId } }] as const)
    )
  )
}

const respond = Effect.fnUntraced(function* (agentRouter: AgentRouter, maxBodyBytes: number) {
  const agent = yield* agentRouter.named(yield* param("agent"))
  const input = yield* readInput(maxBodyBytes)
  const events = withRunLifecycle(input)(
    eventsOf(agentRouter, agent, input, yield* takeTurn(agentRouter, agent, input))
  )
  return yield* frameStream(Stream.map(events, (event) => `data: ${JSON.stringify(event)}\n\n`))
})

/**
 * `POST /agents/:agent/ag-ui`, for chat front ends. A thread is one of the caller's conversations, and approvals are
 * interrupts. It throws if two agents share a name.
 */
export const layer = <const Agents extends ReadonlyArray<Agent.Any>>(
  agents: Agents,
  { maxBodyBytes = 8 * 1024 * 1024 }: Options = {}
): AgentRoutes<Agents> => {
  if (!Number.isSafeInteger(maxBodyBytes) || maxBodyBytes < 1) {
    throw new DeclarationError("AgUiApi", "maxBodyBytes must be an integer of at least 1.")
  }
  return agentRoutes(agents, (agentRouter) =>
    agentRouter.add("POST", "/agents/:agent/ag-ui", respond(agentRouter, maxBodyBytes))
  )
}
