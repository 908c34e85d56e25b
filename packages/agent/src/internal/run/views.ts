import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Approval, RunRecord } from "../../records/Records.ts"
import type { Repositories, Scoped } from "../../records/Repositories.ts"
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
  ...(approval.rehearsed && { preview: ownPreview(approval.rehearsed) })
})

export const toRun = (
  { id, conversationId, status, text, output, usage, error }: RunRecord,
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
  usage,
  ...(error && { error })
})

/** A stored run, with the approvals that it waits for now. */
export const viewRun = ({ approvals }: Repositories, record: RunRecord): Scoped<Run> =>
  record.status === "awaiting_approval"
    ? Effect.zipWith(approvals.ofRun(record.id), Clock.currentTimeMillis, (all, now) => toRun(record, all, now))
    : Effect.succeed(toRun(record))

const showsApprovals = (event: RunEvent) =>
  event.type === "approval_requested" || (event.type === "run_finished" && event.run.approvals.length > 0)

/** A run's stored events. Release 0.1 stored approvals in them with their secrets, so those are shown afresh. */
export const storedEvents: (store: Repositories, runId: string, after: number) => Scoped<ReadonlyArray<RunEvent>> =
  Effect.fnUntraced(function* ({ runs, approvals }, runId, after) {
    const events = yield* runs.events(runId, after)
    if (!events.some(showsApprovals)) return events
    const byId = new Map((yield* approvals.ofRun(runId)).map((approval) => [approval.id, approval]))
    const afresh = (shown: PendingApproval) => (byId.has(shown.id) ? toPendingApproval(byId.get(shown.id)!) : shown)
    return events.map((event) => {
      if (event.type === "approval_requested") return { ...event, approval: afresh(event.approval) }
      if (event.type !== "run_finished") return event
      return { ...event, run: { ...event.run, approvals: event.run.approvals.map(afresh) } }
    })
  })

/** The last event of a run that has stopped. Anyone may cancel a run, so that event is not among those stored. */
export const closingEvent = ({ status, lastEventId }: RunRecord, run: Run): RunEvent => ({
  id: status === "cancelled" ? lastEventId + 1 : lastEventId,
  type: "run_finished",
  run
})
