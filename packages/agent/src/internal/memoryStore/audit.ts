import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import { Paging } from "effect-spec-agents"
import { type AuditFilter, type AuditRecord, type AuditRepository, loosely } from "../../records/AuditRepository.ts"
import type { Opening } from "../../records/closingRecords.ts"
import type { Approval } from "../../records/Records.ts"
import { currentOwner } from "../../records/Scoped.ts"
import { copy } from "./jsonCopy.ts"

const matches = (
  record: AuditRecord,
  { ownerId, subject, nameContains, outcomeLike, since = -Infinity, until = Infinity, ...fields }: AuditFilter
) =>
  (ownerId === undefined || ownerId === record.owner.id) &&
  (nameContains === undefined || loosely(record.name).includes(loosely(nameContains))) &&
  (outcomeLike === undefined || loosely(record.outcome) === loosely(outcomeLike)) &&
  (!subject || (record.subjects ?? []).some(({ type, id }) => type === subject.type && id === subject.id)) &&
  record.createdAt >= since &&
  record.createdAt < until &&
  Object.entries(fields).every(([name, value]) => value === undefined || value === record[name as keyof typeof fields])

/** A call that waits for a sub-run names that run's approval too. */
const keyOf = (approvalId: string | undefined, { owner, runId }: Pick<Approval, "owner" | "runId">) =>
  JSON.stringify([approvalId, owner.tenantId, runId])

export interface MemoryAudit {
  readonly repository: AuditRepository
  /** For a run's commit, which must not yield halfway. The record is the host's own, and is kept as it is. */
  readonly add: (record: AuditRecord) => void
  readonly openingOf: (approval: Approval) => Opening | undefined
}

export const makeMemoryAudit = (): MemoryAudit => {
  const records = new Map<string, AuditRecord>()
  const openings = new Map<string, Opening>()
  const add = (record: AuditRecord) => {
    if (records.has(record.id)) return
    records.set(record.id, record)
    if (record.outcome !== "approval_required") return
    const key = keyOf(record.approvalId, record)
    if (!openings.has(key))
      openings.set(key, Struct.pick(record, ["transport", "ipAddress", "name", "arguments", "truncated", "subjects"]))
  }
  return {
    add,
    openingOf: (approval) => openings.get(keyOf(approval.id, approval)),
    repository: {
      append: (record) => Effect.sync(() => add(copy(record))),
      list: (filter) =>
        Effect.map(currentOwner, ({ tenantId }) =>
          Paging.fromArray(
            [...records.values()]
              .filter((record) => record.owner.tenantId === tenantId && matches(record, filter))
              .reverse()
              .sort((a, b) => b.createdAt - a.createdAt)
          )
        )
    }
  }
}
