import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Approval, RunRecord } from "../../records/Records.ts"
import type { Repositories } from "../../records/Repositories.ts"
import type { Scoped } from "../../records/Scoped.ts"
import { maskedArguments } from "../../records/SecretPaths.ts"
import type { PendingApproval, Run } from "../../Run.ts"
import type { RunEvent } from "../../RunEvent.ts"
import { ownPreview } from "../approval/previews.ts"

export const isPending = (approval: Approval, now: number): boolean =>
  approval.status === "pending" && approval.expiresAt > now

export const toPendingApproval = (approval: Approval): PendingApproval => ({
  id: approval.id,
  tool: approval.tool,
  arguments: maskedArguments(approval),
  summary: approval.summary,
  ...(approval.confirm !== undefined && { confirm: approval.confirm }),
  ...(approval.isPlan && { isPlan: true }),
  ...(approval.rehearsed && { preview: ownPreview(approval.rehearsed) }),
  ...(approval.exposure && { exposure: approval.exposure })
})

export const toRun = (
  { id, conversationId, status, text, output, handedOver, usage, error }: RunRecord,
  approvals: ReadonlyArray<Approval> = [],
  now: number = 0
): Run => ({
  runId: id,
  conversationId,
  status,
  text,
  ...(output !== undefined && { output }),
  approvals:
    status === "awaiting_approval"
      ? approvals.filter((approval) => isPending(approval, now)).map(toPendingApproval)
      : [],
  ...(handedOver && { handedOver }),
  usage,
  ...(error && { error })
})

/** A stored run, with the approvals that it waits for now. */
export const viewRun = ({ approvals }: Repositories, record: RunRecord): Scoped<Run> =>
  record.status === "awaiting_approval"
    ? Effect.zipWith(approvals.ofRun(record.id), Clock.currentTimeMillis, (all, now) => toRun(record, all, now))
    : Effect.succeed(toRun(record))

/** The last event of a run that has stopped. Anyone may cancel a run, so that event is not among those stored. */
export const closingEvent = ({ status, lastEventId }: RunRecord, run: Run): RunEvent => ({
  id: status === "cancelled" ? lastEventId + 1 : lastEventId,
  type: "run_finished",
  run
})
