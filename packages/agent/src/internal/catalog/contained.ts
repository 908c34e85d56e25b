import * as Effect from "effect/Effect"
import { ApprovalRequired } from "effect-spec-agents"
import type { Tool } from "effect-spec-agents/tools"
import { attempt, type Containment, refuseToReachOut, toJsonValue } from "#kernel"
import { withToolFailures } from "#tools"

/** A tool as a trial offers it. A spec sees to its own stages. Any other tool still reads its arguments and passes the gate. */
export const contained = (tool: Tool.Tool, containment: Containment): Tool.Tool => {
  const standIn = containment.standIns.get(tool.name)
  if (tool.bare || (!standIn && (tool.contained || containment.allowed.has(tool.name)))) return tool
  return {
    ...tool,
    call: Effect.fnUntraced(function* (raw, hooks) {
      const args = yield* tool.revise({}, [], raw)
      const request = { arguments: Effect.succeed(args), fixed: [], needs: undefined }
      if (!(yield* hooks.gate(request, undefined))) return yield* new ApprovalRequired()
      return toJsonValue(
        (yield* standIn ? attempt(() => standIn(args)) : refuseToReachOut(containment, tool.name)) ?? {}
      )
    }, withToolFailures([]))
  }
}
