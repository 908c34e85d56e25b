import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { Agent } from "effect-spec-agents/agent"
import { AgentRegistry } from "../AgentRegistry.ts"
import { AgentFailed } from "../Errors.ts"

/** Chooses the agent that takes a call of `agent`. */
export interface WorkflowRunner {
  readonly choose: (using: Agent.Agent | string | undefined) => Effect.Effect<Agent.Agent, AgentFailed>
}

// `agent` asks for their model in its type.
const plain = Agent.make("workflow", {}) as Agent.Agent

const lookUp = Effect.fnUntraced(function* (name: string) {
  const agents = Option.getOrUndefined(yield* Effect.serviceOption(AgentRegistry))?.agents
  const known = agents?.size ? `It has ${[...agents.keys()].join(", ")}.` : "Provide AgentRegistry.layer(agents)."
  const message = `The AgentRegistry has no agent "${name}". ${known}`
  return agents?.get(name) ?? (yield* new AgentFailed({ code: "unknown_agent", message }))
})

/** By default each call is a full run of its agent, with its tools, capabilities, retries and fallback. */
export const WorkflowRunner: Context.Reference<WorkflowRunner> = Context.Reference<WorkflowRunner>(
  "effect-spec-agents/WorkflowRunner",
  {
    defaultValue: () => ({
      choose: (using = plain) => (typeof using === "string" ? lookUp(using) : Effect.succeed(using))
    })
  }
)
