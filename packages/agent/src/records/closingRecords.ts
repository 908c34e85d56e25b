import type { AuditRecord } from "./AuditRepository.ts"
import type { Approval } from "./Records.ts"

// An approval that is withdrawn or lapses ends with one audit record. The store and a resumed run may both write it,
// so its id follows from the approval's.

/** Whether it has yet to be used, denied, withdrawn or marked as expired. */
export const isOpenApproval = ({ status }: Pick<Approval, "status">): boolean =>
  status === "pending" || status === "approved"

/** The status that an open approval gets if it is closed now. */
export const closedStatus = ({ expiresAt }: Pick<Approval, "expiresAt">, now: number): "expired" | "withdrawn" =>
  expiresAt <= now ? "expired" : "withdrawn"

const closing = (approval: Pick<Approval, "id" | "expiresAt">, now: number) => ({
  id: `${approval.id}:closed`,
  outcome: closedStatus(approval, now),
  approvalId: approval.id,
  durationMillis: 0,
  createdAt: Math.min(now, approval.expiresAt)
})

/** What a closing record repeats of the one that asked for the approval. */
export type Opening = Pick<AuditRecord, "transport" | "ipAddress" | "name" | "arguments" | "truncated" | "subjects">

/** The record of an open approval that is closed now. A crash can lose the opening record of one outside a run. */
export const closingRecord = (
  approval: Pick<Approval, "id" | "owner" | "runId" | "callId" | "agent" | "tool" | "decision" | "expiresAt">,
  opening: Opening | undefined,
  now: number
): AuditRecord => {
  const { owner, runId, callId, agent, tool, decision } = approval
  return {
    owner,
    transport: runId === undefined ? "direct" : "agent",
    name: tool,
    arguments: null,
    ...opening,
    ...(runId !== undefined && { runId, callId }),
    ...(agent !== undefined && { agent }),
    ...(decision && { approver: decision.by }),
    ...closing(approval, now)
  }
}

/** An attempt's record. Where the call was refused because its approval is over, that is the closing record. */
export const orClosing = (record: AuditRecord, approval: Approval | undefined): AuditRecord => {
  if (!approval || record.outcome !== "denied" || approval.status === "denied" || approval.status === "used")
    return record
  const isOver = !isOpenApproval(approval) || approval.expiresAt <= record.createdAt
  return isOver ? { ...record, ...closing(approval, record.createdAt) } : record
}
