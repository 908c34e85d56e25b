import * as Effect from "effect/Effect"
import type { Capability } from "effect-spec-agents/agent"
import { Guard, type RunServices, Tool, ToolSelection } from "effect-spec-agents/tools"
import { warnOfStrays } from "./internal/selected.ts"

export interface Options<R> {
  /** All unless set. */
  readonly tools?: ToolSelection | undefined
  /** Judges the decoded arguments, as for `Guard.validate`. */
  readonly check: Parameters<typeof Guard.validate<R>>[0]
}

/** Refuses tool calls as `invalid_arguments` before the tool is entered, so before anyone is asked to approve. */
export const make = <R = never>({
  tools = "all",
  check
}: Options<R>): NoInfer<Capability.Capability<Exclude<R, RunServices>>> => {
  const guard = Guard.validate(check)
  const capability: Capability.Capability<R | RunServices> = {
    ...warnOfStrays("Validation", tools),
    wrapToolCall: (next, call) => {
      if (!ToolSelection.includes(tools, call.tool)) return next
      const judged = Effect.flatMap(Tool.argumentsOf(call), (args) => guard.check({ ...call, arguments: args }))
      return Effect.andThen(call.tool.conceal?.(judged, call.arguments) ?? judged, next)
    }
  }
  return capability as Capability.Capability<Exclude<R, RunServices>>
}
