import type { Capability } from "effect-spec-agents/agent"
import { Guard, type RunServices } from "effect-spec-agents/tools"
import { ToolSelection } from "#tools"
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
  const { wrapToolCall } = Guard.capability(Guard.validate(check))
  return {
    ...warnOfStrays("Validation", tools),
    wrapToolCall: (next, call) => (ToolSelection.includes(tools, call.tool) ? wrapToolCall(next, call) : next)
  }
}
