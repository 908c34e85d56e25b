import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Agent } from "effect-spec-agents/agent"
import { AgentFailed } from "./Errors.ts"
import { WorkflowRunner } from "./internal/runner.ts"
const bare = Agent.make("workflow", { retry: { times: 0 }, compaction: false }) as Agent.Agent

/** Asks the model alone, with no tool, capability, retry or fallback. Budgets still hold. It refuses `using`. */
export const layerBare: Layer.Layer<never> = Layer.succeed(WorkflowRunner, {
  choose: (using) =>
    using === undefined
      ? Effect.succeed(bare)
      : new AgentFailed({
          code: "using_unsupported",
          message: `The bare runner asks the model alone, so it cannot take using: "${typeof using === "string" ? using : using.name}". Drop using, or remove WorkflowRunner.layerBare.`
        })
})
