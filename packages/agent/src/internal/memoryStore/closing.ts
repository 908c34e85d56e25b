import { closedStatus, closingRecord, isOpenApproval } from "../../records/closingRecords.ts"
import { approvalNotice, endNotices } from "../../records/Notice.ts"
import type { MemoryAudit } from "./audit.ts"
import type { MemoryOutbox } from "./outbox.ts"
import { type ApprovalEntry, isHeld, isOpen, type RunEntry, subRuns, type Tenant } from "./state.ts"

/** Where what happens is told. */
export interface Logs {
  readonly audit: MemoryAudit
  readonly outbox: MemoryOutbox
}

/** Ends an approval with its audit record and notice, unless it has ended. */
export const close = (logs: Logs, entry: ApprovalEntry, now: number, run?: RunEntry): void => {
  const { record } = entry
  if (!isOpenApproval(record)) return
  const hasServed =
    record.status === "approved" &&
    run?.approvals.some((other) => other.record.status === "used" && other.record.callId === record.callId)
  entry.record = { ...record, status: hasServed ? "used" : closedStatus(record, now) }
  if (hasServed) return
  logs.audit.add(closingRecord(record, logs.audit.openingOf(record), now))
  logs.outbox.add(approvalNotice(closedStatus(record, now), record), now)
}

export const closeLapsed = (logs: Logs, { approvals, owners }: Tenant, now: number): void => {
  for (const entry of approvals.values()) {
    const { expiresAt, owner, runId } = entry.record
    const run = runId === undefined ? undefined : owners.get(owner.id)?.runs.get(runId)
    if (expiresAt <= now && !(run && isHeld(run.record, now))) close(logs, entry, now, run)
  }
}

/** Ends all that a run leaves open. */
export const wrapUp = (logs: Logs, run: RunEntry, now: number): void => {
  for (const approval of run.approvals) close(logs, approval, now, run)
  for (const subRun of subRuns(run)) cancel(logs, subRun, now)
}

export const cancel = (logs: Logs, run: RunEntry, now: number): RunEntry["record"] => {
  if (!isOpen(run.record)) return run.record
  for (const notice of endNotices(run.owner, run.record.id, { status: "cancelled" })) logs.outbox.add(notice, now)
  wrapUp(logs, run, now)
  return (run.record = { ...run.record, status: "cancelled", epoch: run.record.epoch + 1 })
}
