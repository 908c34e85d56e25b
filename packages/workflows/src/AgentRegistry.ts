import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { DeclarationError } from "effect-spec-agents"
import type { Agent } from "effect-spec-agents/agent"

/** The agents that a workflow may name in `using`. */
export class AgentRegistry extends Context.Service<
  AgentRegistry,
  {
    readonly agents: ReadonlyMap<string, Agent.Agent>
    /** What they need. */
    readonly services: Context.Context<never>
  }
>()("effect-spec-agents/AgentRegistry") {
  /** It throws if two agents share a name. */
  static layer<A extends Agent.Any>(given: ReadonlyArray<A>): Layer.Layer<AgentRegistry, never, Agent.Needs<A>> {
    const agents = new Map<string, Agent.Agent>()
    for (const agent of given) {
      if (agents.has(agent.name)) throw new DeclarationError(agent.name, "two agents have this name; rename one.")
      agents.set(agent.name, agent as Agent.Any as Agent.Agent)
    }
    return Layer.effect(
      AgentRegistry,
      Effect.map(Effect.context<never>(), (services) => ({ agents, services }))
    )
  }
}
