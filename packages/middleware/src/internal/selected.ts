import * as Effect from "effect/Effect"
import type { Capability } from "effect-spec-agents/agent"
import type { ToolSelection } from "effect-spec-agents/tools"
import { nearestNames } from "#kernel"

/**
 * A capability meets an agent's tools only in a run, and a run may rightly lack some. So a name that matches none is
 * logged, once, and not refused.
 */
export const warnOfStrays = (
  subject: string,
  selection: ToolSelection
): Pick<Capability.Capability, "instructions"> => {
  if (typeof selection !== "object") return {}
  const unchecked = new Set(selection)
  return {
    instructions: Effect.fnUntraced(function* (tools, { agent }) {
      const names = tools.map(({ name }) => name)
      for (const name of unchecked) {
        unchecked.delete(name)
        if (names.includes(name)) continue
        const hint = nearestNames(name, names, 1).map((nearest) => `; is it "${nearest}"?`)
        yield* Effect.logWarning(
          `${subject} names "${name}", which this run of ${agent} is not offered${hint[0] ?? "."}`
        )
      }
      return ""
    })
  }
}
