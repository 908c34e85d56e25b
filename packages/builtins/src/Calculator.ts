import * as Rational from "effect/Rational"
import * as Schema from "effect/Schema"
import { DeclarationError } from "effect-spec-agents"
import { Tool } from "effect-spec-agents/tools"
import { evaluate, syntax } from "./internal/arithmetic.ts"
import { blaming } from "./internal/fault.ts"
import * as Fraction from "./internal/fraction.ts"

export interface CalculatorOptions {
  /** Rounds the result, halves away from zero. */
  readonly decimals?: number | undefined
}

/**
 * The tool `calculate`. It works in exact fractions, so `0.1 + 0.2` is `0.3`, and it runs no code.
 *
 * ```ts
 * Agent.make("analyst", { tools: [Calculator.make()] })
 * ```
 */
export const make = ({ decimals }: CalculatorOptions = {}): Tool.Tool => {
  if (decimals !== undefined && !(Number.isInteger(decimals) && decimals >= 0 && decimals <= 15))
    throw new DeclarationError("calculate", "decimals must be an integer from 0 to 15.")
  return Tool.make("calculate", {
    description: `Work out an arithmetic expression${decimals === undefined ? "" : `, to ${decimals} decimals`}.`,
    parameters: { expression: Schema.String.annotate({ description: `Made of ${syntax}.` }) },
    success: Schema.Struct({
      result: Schema.Finite,
      rounded: Schema.optionalKey(
        Schema.Boolean.annotate({ description: "The result is so large that its last digits are lost." })
      )
    }),
    readOnly: true,
    contained: true,
    trust: "trusted",
    handler: ({ expression }) =>
      blaming("expression", () => {
        const exact = evaluate(expression)
        const value = decimals === undefined ? exact : Fraction.round(exact, decimals)
        const result = Fraction.toNumber(value)
        const shown = Fraction.parse(String(result))
        const isPromised = decimals !== undefined || Math.abs(result) > Number.MAX_SAFE_INTEGER
        return isPromised && !Rational.equals(shown, value) ? { result, rounded: true } : { result }
      })
  })
}
