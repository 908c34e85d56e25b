import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { DeclarationError } from "effect-spec-agents"
import { ToolError } from "effect-spec-agents/tools"
import type { Capability, ToolCall, ToolOutcome } from "./Capability.ts"
import { hasDefect } from "./internal/call/toolCall.ts"
import { LeaseLost } from "./records/Repositories.ts"
import { RunError } from "./RunError.ts"

/**
 * `hide`: the model is told `internal` and goes on, as without a policy. `show`: it is also told the error's message.
 * `end`: the run fails as `internal`. The log has the cause each time.
 */
export type Reaction = "hide" | "show" | "end"

export interface Options {
  /** What becomes of a failure that the tool did not declare. A function is given what was thrown. */
  readonly onFailure: Reaction | ((error: unknown, call: ToolCall) => Reaction)
}

const checked = (reaction: Reaction): Reaction => {
  if (["hide", "show", "end"].includes(reaction)) return reaction
  throw new DeclarationError("FailurePolicy", `onFailure is ${JSON.stringify(reaction)}; use "hide", "show" or "end".`)
}

/** An error's message with those of its causes, since a wrapper such as `SqlError` says little by itself. */
const detailOf = (error: unknown, depth = 0): string => {
  const message = String(Predicate.hasProperty(error, "message") ? error.message || error : error)
  const inner =
    depth < 4 && Predicate.hasProperty(error, "cause") && error.cause ? detailOf(error.cause, depth + 1) : ""
  return message.includes(inner) ? message : `${message}: ${inner}`
}

/**
 * Decides what a tool's unexpected failure does. List it before capabilities that retry, so that it sees what is left.
 *
 * ```ts
 * Agent.make("support", { capabilities: [FailurePolicy.make({ onFailure: "end" })] })
 * ```
 */
export const make = ({ onFailure }: Options): Capability => {
  if (!Predicate.isFunction(onFailure)) checked(onFailure)
  return {
    wrapToolCall: (next, call) =>
      Effect.catchCause(next, (cause): ToolOutcome => {
        const error = cause.reasons.find(Cause.isDieReason)?.defect
        if (!Cause.hasDies(cause) || hasDefect(cause, LeaseLost)) return Effect.failCause(cause)
        switch (checked(Predicate.isFunction(onFailure) ? onFailure(error, call) : onFailure)) {
          case "hide":
            return Effect.failCause(cause)
          case "show":
            return Effect.andThen(
              Effect.logError("A call failed unexpectedly", cause),
              new ToolError({ code: "internal", message: detailOf(error).slice(0, 1000) })
            )
          case "end":
            return new RunError({
              code: "internal",
              message: `The tool "${call.toolName}" failed unexpectedly.`,
              cause: error
            })
        }
      })
  }
}
