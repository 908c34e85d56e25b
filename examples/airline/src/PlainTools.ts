import { Effect, Schema } from "effect"
import { Calculator } from "effect-spec-agents/builtins"
import { Tool } from "effect-spec-agents/tools"

// These touch no data and need no permissions, so they are tools and not specs.

export const Calculate = Calculator.make({ decimals: 2 })

export const Think = Tool.make("think", {
  description: "Note down your reasoning before a hard step. It reads and changes nothing.",
  parameters: { thought: Schema.String },
  readOnly: true,
  contained: true,
  handler: () => Effect.void
})
