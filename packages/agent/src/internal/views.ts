import type { Approval, RunRecord } from "../Records.ts"
import type { PendingApproval, Run } from "../Run.ts"

export const isPending = (approval: Approval, now: number): boolean =>
  approval.status === "pending" && approval.expiresAt > now

export const toPendingApproval = ({ id, tool, arguments: args, summary, confirm }: Approval): PendingApproval => ({
  id,
  tool,
  arguments: args,
  summary,
  ...(confirm !== undefined && { confirm })
})

export const toRun = (
  { id, conversationId, status, text, usage, error }: RunRecord,
  approvals: ReadonlyArray<Approval> = [],
  now: number = 0
): Run => ({
  runId: id,
  conversationId,
  status,
  text,
  approvals:
    status === "awaiting_approval"
      ? approvals.filter((approval) => isPending(approval, now)).map(toPendingApproval)
      : [],
  usage,
  ...(error && { error })
})
