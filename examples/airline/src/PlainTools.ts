import { Effect, Result, Schema } from "effect"
import { ServiceValidationError } from "effect-spec-agents"
import { Tool } from "effect-spec-agents/tools"
import { evaluate } from "./Arithmetic.ts"

// These touch no data and need no permissions, so they are tools and not specs.

export const Calculate = Tool.make("calculate", {
  description: "Work out an arithmetic expression, to two decimals.",
  parameters: { expression: Schema.String.annotate({ description: "Numbers, + - * / and parentheses." }) },
  success: Schema.Struct({ result: Schema.Finite }),
  readOnly: true,
  handler: ({ expression }) =>
    Result.match(evaluate(expression), {
      onSuccess: (result) => Effect.succeed({ result }),
      onFailure: (fault) => Effect.fail(ServiceValidationError.at(["expression"], fault))
    })
})

export const Think = Tool.make("think", {
  description: "Note down your reasoning before a hard step. It reads and changes nothing.",
  parameters: { thought: Schema.String },
  readOnly: true,
  handler: () => Effect.void
})
