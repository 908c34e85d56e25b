import type { Interrupt } from "effect/ai/AgUiSchema"
import * as Effect from "effect/Effect"
import type { CurrentPrincipal } from "effect-spec-agents"
import { AgentStore, type Run, type Runs } from "effect-spec-agents/agent"
import { questionOf } from "../thread/approvals.ts"
import { responseSchema } from "./input.ts"

/** An interrupt for each approval that a run waits for, its sub-agents' included. */
export const interruptsOf: (
  run: Run
) => Effect.Effect<ReadonlyArray<Interrupt>, Runs.LookupError, AgentStore | CurrentPrincipal> = Effect.fnUntraced(
  function* ({ runId, approvals: pending }) {
    if (pending.length === 0) return []
    const { approvals, runs } = yield* AgentStore
    const records = new Map((yield* approvals.ofRun(runId)).map((approval) => [approval.id, approval]))
    // A client never sees a sub-agent's calls, so it is pointed to the call that started the sub-agent.
    const callIds = new Map(
      (yield* runs.events(runId, 0)).flatMap((event) =>
        event.type === "approval_requested" ? [[event.approval.id, event.callId]] : []
      )
    )
    return pending.flatMap((approval) => {
      const { id, tool, arguments: args, preview, exposure } = approval
      const record = records.get(id)
      if (!record) return []
      const { callId, expiresAt, decider, rootRunId, agent } = record
      return {
        id,
        reason: "tool_call",
        toolCallId: callIds.get(id) ?? callId,
        message: questionOf(approval),
        responseSchema,
        expiresAt: new Date(expiresAt).toISOString(),
        metadata: {
          tool,
          arguments: args,
          decider,
          ...(preview && { preview }),
          ...(exposure && { exposure }),
          ...(rootRunId && { agent })
        }
      }
    })
  }
)
