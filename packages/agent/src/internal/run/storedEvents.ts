import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Approval } from "../../records/Records.ts"
import type { Repositories } from "../../records/Repositories.ts"
import type { Scoped } from "../../records/Scoped.ts"
import { type Marked, maskedArguments } from "../../records/SecretPaths.ts"
import type { PendingApproval } from "../../Run.ts"
import type { RunEvent } from "../../RunEvent.ts"
import { toPendingApproval } from "./views.ts"

const showsApprovals = (event: RunEvent) =>
  event.type === "approval_requested" || (event.type === "run_finished" && event.run.approvals.length > 0)

/** A run's stored events. Release 0.1 stored secrets in those of a call that waited, so they are masked as they are read. */
export const storedEvents: (store: Repositories, runId: string, after: number) => Scoped<ReadonlyArray<RunEvent>> =
  Effect.fnUntraced(function* (store, runId, after) {
    const events = yield* store.runs.events(runId, after)
    if (!events.some(showsApprovals)) return events
    const approvals = yield* store.approvals.ofRun(runId)
    const byId = new Map(approvals.map((approval) => [approval.id, approval]))
    const afresh = (shown: PendingApproval) => (byId.has(shown.id) ? toPendingApproval(byId.get(shown.id)!) : shown)
    const calls = approvals
      .filter((approval) => approval.runId === runId)
      .flatMap((approval): ReadonlyArray<Marked & Pick<Approval, "tool">> => approval.rehearsed ?? [approval])

    return events.map((event) => {
      if (event.type === "approval_requested") return { ...event, approval: afresh(event.approval) }
      if (event.type === "run_finished")
        return { ...event, run: { ...event.run, approvals: event.run.approvals.map(afresh) } }
      if (event.type !== "tool_call" || !Schema.is(Schema.JsonObject)(event.arguments)) return event
      const secrets = calls.flatMap(({ tool, secrets = [] }) => (tool === event.tool ? secrets : []))
      return { ...event, arguments: maskedArguments({ arguments: event.arguments, secrets }) }
    })
  })
