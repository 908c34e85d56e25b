import * as Effect from "effect/Effect"
import type { NotPermitted, ServiceValidationError } from "effect-spec-agents"
import { invoke } from "#kernel"
import type { Approval, ApprovalDecision } from "../../records/Records.ts"
import { type Reviser, toDecision } from "./approvals.ts"
import type { Session } from "../run/session.ts"
import { toPendingApproval } from "../run/views.ts"

export interface Verdict {
  readonly status: "approved" | "denied"
  readonly decision: ApprovalDecision
}

/** Has the agent's `approvalHandler` decide in the owner's place, unless it leaves the call to them. It fails if the handler's arguments do not fit. */
export const askHandler: (
  session: Session,
  approval: Approval,
  tool: Reviser | undefined
) => Effect.Effect<Verdict | undefined, ServiceValidationError | NotPermitted> = Effect.fnUntraced(
  function* (session, approval, tool) {
    const run = session.info({})
    const answer = yield* invoke(() => session.agent.approvalHandler!(toPendingApproval(approval), run))
    if (!answer) return undefined
    const approve = answer.approve === true
    const decision = yield* toDecision(approval, tool, run.deps.user.id, approve ? answer : { reason: answer.reason })
    return { status: approve ? "approved" : "denied", decision }
  }
)
