import { closedStatus, closingRecord, isOpenApproval } from "../../records/closingRecords.ts"
import type { MemoryAudit } from "./audit.ts"
import { type ApprovalEntry, isHeld, isOpen, type RunEntry, subRuns, type Tenant } from "./state.ts"

/** Ends an approval with its audit record, unless it has ended. */
export const close = (audit: MemoryAudit, entry: ApprovalEntry, now: number, run?: RunEntry): void => {
  const { record } = entry
  if (!isOpenApproval(record)) return
  const hasServed =
    record.status === "approved" &&
    run?.approvals.some((other) => other.record.status === "used" && other.record.callId === record.callId)
  entry.record = { ...record, status: hasServed ? "used" : closedStatus(record, now) }
  if (!hasServed) audit.add(closingRecord(record, audit.openingOf(record), now))
}

export const closeLapsed = (audit: MemoryAudit, { approvals, owners }: Tenant, now: number): void => {
  for (const entry of approvals.values()) {
    const { expiresAt, owner, runId } = entry.record
    const run = runId === undefined ? undefined : owners.get(owner.id)?.runs.get(runId)
    if (expiresAt <= now && !(run && isHeld(run.record, now))) close(audit, entry, now, run)
  }
}

/** Ends all that a run leaves open. */
export const wrapUp = (audit: MemoryAudit, run: RunEntry, now: number): void => {
  for (const approval of run.approvals) close(audit, approval, now, run)
  for (const subRun of subRuns(run)) cancel(audit, subRun, now)
}

export const cancel = (audit: MemoryAudit, run: RunEntry, now: number): RunEntry["record"] => {
  if (!isOpen(run.record)) return run.record
  wrapUp(audit, run, now)
  return (run.record = { ...run.record, status: "cancelled", epoch: run.record.epoch + 1 })
}
