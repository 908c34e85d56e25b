import * as Effect from "effect/Effect"
import { AgentConventions, SpecToolset } from "effect-spec-agents/tools"
import type { Capability } from "./Capability.ts"

/** A `SpecToolset`, with the `AgentConventions` that the offered tools need added to the instructions. */
export const make = <
  From extends SpecToolset.Specs,
  Pool = never,
  PoolNeeds = never,
  Call = never,
  CallNeeds = never,
  R = never
>(
  specs: From,
  options: SpecToolset.SpecToolsetOptions<From, Pool, PoolNeeds, Call, CallNeeds, R> & {
    readonly conventions?: Partial<AgentConventions>
  } = {}
): NoInfer<Capability<SpecToolset.Needs<From, Pool, PoolNeeds, Call, CallNeeds, R>>> => ({
  toolsets: [SpecToolset.make(specs, options)],
  instructions: (tools) => Effect.succeed(AgentConventions.render(tools, options.conventions))
})
