import { Context, Effect } from "effect"
import type { LanguageModel } from "effect/ai/LanguageModel"
import type { RateLimiter } from "effect/persistence/RateLimiter"
import { Principal } from "effect-spec-agents"
import { Agent, type Capability } from "effect-spec-agents/agent"
import { OutputGuard } from "effect-spec-agents/middleware"
import { Guard, Tool, Toolset } from "effect-spec-agents/tools"
import { expectTypeOf } from "vitest"

class Flags extends Context.Service<Flags, { readonly on: boolean }>()("Flags") {}

const Ping = Tool.make("ping", { description: "Ping.", handler: () => Effect.void })
const flagged = Guard.validate(() => Effect.map(Effect.all([Flags, Principal]), ([flags]) => flags.on))
const limited = Guard.rateLimit({ limit: 1, window: "1 second" })

expectTypeOf(
  Guard.tool(
    Ping,
    Guard.validate(() => true)
  )
).toEqualTypeOf<Tool.Tool<never>>()
expectTypeOf(Guard.tool(Ping, flagged, limited)).toEqualTypeOf<Tool.Tool<Flags | RateLimiter>>()
expectTypeOf(Guard.toolset(Toolset.make("t", [Ping]), limited)).toEqualTypeOf<Toolset.Toolset<RateLimiter>>()
expectTypeOf(OutputGuard.make({ check: () => Flags.useSync(({ on }) => on) })).toEqualTypeOf<
  Capability.Capability<Flags>
>()
expectTypeOf(Agent.make("a", { capabilities: [Guard.capability(flagged, limited)] })).toExtend<
  Agent.Agent<Flags | RateLimiter, LanguageModel>
>()
// @ts-expect-error The rate limiter is still needed.
export const forgetful: Agent.Agent<Flags, LanguageModel> = Agent.make("a", {
  capabilities: [Guard.capability(flagged, limited)]
})
