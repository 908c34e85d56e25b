import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { type Issue, ServiceValidationError } from "effect-spec-agents"
import { invoke, type Outcome } from "#kernel"
import type { Guard, GuardedCall } from "./GuardCall.ts"
import { ToolGuardError } from "./ToolError.ts"

/** `true`, `undefined` and an empty list let the call pass. `false`, a reason or some issues refuse it. */
export type Verdict = boolean | string | undefined | ReadonlyArray<Issue>

const refusalOf = (verdict: Verdict): ToolGuardError | undefined => {
  if (verdict === true || verdict === undefined) return undefined
  const code = "invalid_arguments"
  if (!Array.isArray(verdict)) {
    const message = typeof verdict === "string" && verdict ? verdict : "These arguments are not allowed."
    return new ToolGuardError({ code, message })
  }
  if (verdict.length === 0) return undefined
  return new ToolGuardError({ code, message: new ServiceValidationError({ issues: verdict }).message, issues: verdict })
}

/**
 * Refuses, as `invalid_arguments`, the calls that `judge` finds fault with.
 *
 * ```ts
 * Guard.validate(({ amount }) => Number(amount) <= 500 || "Refund at most 500.")
 * ```
 */
export const validate = <R = never>(
  judge: (args: Schema.JsonObject, call: GuardedCall) => Outcome<Verdict, ToolGuardError, R>
): NoInfer<Guard<R>> => ({
  check: Effect.fnUntraced(function* (call) {
    const refusal = refusalOf(yield* invoke(() => judge(call.arguments, call), ToolGuardError))
    if (refusal) return yield* refusal
  })
})
