import * as Effect from "effect/Effect"
import { Paging } from "effect-spec-agents"
import type { AuditFilter, AuditRecord, AuditRepository } from "../../records/AuditRepository.ts"
import { currentOwner } from "../../records/Repositories.ts"
import { copy } from "./jsonCopy.ts"

const matches = (record: AuditRecord, { ownerId, since = -Infinity, until = Infinity, ...fields }: AuditFilter) =>
  (ownerId === undefined || ownerId === record.owner.id) &&
  record.createdAt >= since &&
  record.createdAt < until &&
  Object.entries(fields).every(([name, value]) => value === undefined || value === record[name as keyof typeof fields])

export interface MemoryAudit {
  readonly repository: AuditRepository
  /** For a run's commit, which must not yield halfway. */
  readonly add: (record: AuditRecord) => void
}

export const makeMemoryAudit = (): MemoryAudit => {
  const records = new Map<string, AuditRecord>()
  const add = (record: AuditRecord) => {
    if (!records.has(record.id)) records.set(record.id, copy(record))
  }
  return {
    add,
    repository: {
      append: (record) => Effect.sync(() => add(record)),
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
