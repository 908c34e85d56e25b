import * as Array from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { Conflict, NotFound } from "effect-spec-agents"
import { isOpenApproval } from "../../records/closingRecords.ts"
import { approvalNotice, decisionNotice } from "../../records/Notice.ts"
import type { Approval, Owner } from "../../records/Records.ts"
import { type ApprovalRepository, approvalRetentionMillis, type ApproverRight } from "../../records/Repositories.ts"
import { close, closeLapsed, type Logs } from "./closing.ts"
import { copy } from "./jsonCopy.ts"
import {
  type ApprovalEntry,
  duplicate,
  find,
  isHeld,
  type MemoryState,
  page,
  recordOf,
  records,
  type View,
  withSubRuns
} from "./state.ts"
import { isPending } from "../run/views.ts"

const admits = (approval: Approval, principal: Owner, rights: ReadonlyArray<ApproverRight>) => {
  const owns = approval.owner.id === principal.id
  if (approval.decider === "owner") return owns
  if (approval.decider === "other_approver" && owns) return false
  return rights.some(({ agent, tool }) => agent === approval.agent && tool === approval.tool)
}

const usable = ({ asked, now }: View): ReadonlyArray<ApprovalEntry> =>
  [...asked].filter(({ record }) => record.status === "approved" && record.expiresAt > now)

const everyonesPending = (tenants: MemoryState["tenants"]): ReadonlyArray<ApprovalEntry> =>
  [...tenants.values()].flatMap(({ approvals }) =>
    [...approvals.values()].filter(({ record }) => record.status === "pending")
  )

export const makeMemoryApprovals = ({ scoped, tenants }: MemoryState, logs: Logs): ApprovalRepository => ({
  get: (id) => scoped((view) => find(view.approvals, id, "approval", recordOf)),
  ofRun: (runId) =>
    scoped(({ runs }) => {
      const all = runs.has(runId) ? withSubRuns(runs.get(runId)!).flatMap((run) => run.approvals) : []
      return Effect.succeed(records(all.sort((a, b) => a.place - b.place)))
    }),
  decidable: (rights) =>
    scoped(({ approvals, owner, now }) =>
      Effect.succeed(
        page(
          records(approvals.values())
            .filter((approval) => isPending(approval, now) && admits(approval, owner, rights))
            .sort((a, b) => a.createdAt - b.createdAt)
        )
      )
    ),
  decide: (id, status, decision) =>
    scoped(({ approvals, now }) =>
      find(approvals, id, "approval", (approval) => {
        if (!isPending(approval.record, now))
          return Effect.fail(new Conflict({ message: "This approval was decided or withdrawn, or has expired." }))
        approval.record = { ...approval.record, status, decision: copy(decision) }
        approval.unheededSince = decision.at
        logs.outbox.add(decisionNotice(approval.record, decision.by), now)
        return Effect.succeed(approval.record)
      })
    ),
  retract: (id) =>
    scoped(({ approvals, runs, owner, now }) => {
      const entry = approvals.get(id)
      if (entry?.record.owner.id !== owner.id) return new NotFound({ message: "There is no such approval." })
      const run = runs.get(entry.record.runId ?? "")
      if (isOpenApproval(entry.record) && !(run && isHeld(run.record, now))) {
        close(logs, entry, now, run)
        entry.unheededSince = now
      }
      return recordOf(entry)
    }),
  heed: (id) =>
    scoped(({ approvals, owner }) => {
      const approval = approvals.get(id)
      if (approval?.record.owner.id === owner.id) approval.unheededSince = undefined
      return Effect.void
    }),
  ask: (approval) =>
    scoped(({ approvals, asked, owner, now }) => {
      for (const entry of asked) {
        if (entry.record.expiresAt + approvalRetentionMillis <= now) {
          close(logs, entry, now)
          asked.delete(entry)
          approvals.delete(entry.record.id)
        } else if (entry.isCurrent && entry.record.callId === approval.callId) {
          const { status, expiresAt } = entry.record
          entry.isCurrent = isPending(entry.record, now)
          if (status !== "used" && status !== "withdrawn" && expiresAt > now) return Effect.succeed(entry.record)
        }
      }
      if (approvals.has(approval.id)) return Effect.fail(duplicate("approval"))
      const entry = { record: { ...copy(approval), owner }, isCurrent: true }
      asked.add(entry)
      approvals.set(approval.id, entry)
      logs.outbox.add(approvalNotice("requested", entry.record), now)
      return Effect.succeed(entry.record)
    }),
  usable: (tool) => scoped((view) => Effect.succeed(records(usable(view)).filter((record) => record.tool === tool))),
  use: (id) =>
    scoped((view) => {
      const entry = usable(view).find(({ record }) => record.id === id)
      if (entry) entry.record = { ...entry.record, status: "used" }
      return Effect.succeed(entry !== undefined)
    }),
  expire: Effect.map(Clock.currentTimeMillis, (now) => tenants.forEach((tenant) => closeLapsed(logs, tenant, now))),
  kinds: (agents) =>
    Effect.sync(() =>
      Array.dedupe(
        records(everyonesPending(tenants)).flatMap(({ agent, tool, decider }) =>
          agent !== undefined && agents.includes(agent) ? [{ agent, tool, decider }] : []
        )
      )
    ),
  withdraw: ({ agent, tool, decider, id }) =>
    Effect.map(Clock.currentTimeMillis, (now) => {
      for (const entry of everyonesPending(tenants)) {
        const { record } = entry
        if (
          record.agent !== agent ||
          record.tool !== tool ||
          record.decider !== decider ||
          record.id !== (id ?? record.id)
        )
          continue
        close(logs, entry, now)
        entry.unheededSince = now
      }
    })
})
