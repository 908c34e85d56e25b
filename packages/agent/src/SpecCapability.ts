import * as Effect from "effect/Effect"
import { AgentConventions, SpecToolset } from "effect-spec-agents/tools"
import type { Capability } from "./Capability.ts"

/**
 * Gives an agent specs as tools. It also adds the `AgentConventions` that those tools need to the instructions.
 *
 * ```ts
 * Agent.make("support", { capabilities: [SpecCapability.make(specs)] })
 * ```
 */
export const make = <
  From extends SpecToolset.Specs,
  Pool = never,
  PoolNeeds = never,
  CallSeeds = never,
  CallNeeds = never,
  R = never
>(
  specs: From,
  options: SpecToolset.SpecToolsetOptions<From, Pool, PoolNeeds, CallSeeds, CallNeeds, R> & {
    readonly conventions?: Partial<AgentConventions>
  } = {}
): NoInfer<Capability<SpecToolset.Needs<From, Pool, PoolNeeds, CallSeeds, CallNeeds, R>>> => {
  // Most runs are offered the very same list.
  const rendered = new WeakMap<object, string>()
  return {
    toolsets: [SpecToolset.make(specs, options)],
    instructions: (tools) => {
      if (!rendered.has(tools)) rendered.set(tools, AgentConventions.render(tools, options.conventions))
      return Effect.succeed(rendered.get(tools)!)
    }
  }
}
