import type { Capability } from "effect-spec-agents/agent"
import { CachePolicy, ToolSelection } from "#tools"
import { warnOfStrays } from "./internal/selected.ts"

export interface Options extends CachePolicy {
  /** The reads whose results keep. There is no default, since a clock is a read too. */
  readonly tools: ToolSelection
}

/** Gives a principal the results of reads again, until they expire or that principal writes. */
export const make = ({ tools, ...policy }: Options): Capability.Capability => {
  const cache = CachePolicy.wrapper("ResultCache", policy)
  return {
    ...warnOfStrays("ResultCache", tools),
    wrapToolCall: (next, call) =>
      !call.tool.readOnly || ToolSelection.includes(tools, call.tool) ? cache(next, call) : next
  }
}
