import type { Capability } from "effect-spec-agents/agent"
import type { ToolRetryPolicy } from "effect-spec-agents/tools"
import { retrying, ToolSelection } from "#tools"
import { warnOfStrays } from "./internal/selected.ts"

export interface Options extends ToolRetryPolicy {
  /** All unless set. */
  readonly tools?: ToolSelection | undefined
}

/**
 * Tries tool calls again after an outage, where the tool only reads or is `idempotent`. Each attempt has its own
 * timeout.
 *
 * ```ts
 * Agent.make("support", { capabilities: [Retry.make({ times: 2 })] })
 * ```
 */
export const make = ({ tools = "all", ...policy }: Options = {}): Capability.Capability => {
  const retry = retrying("Retry", policy)
  return {
    ...warnOfStrays("Retry", tools),
    wrapToolCall: (next, call) => (ToolSelection.includes(tools, call.tool) ? retry(next, call) : next)
  }
}
