import type { AuditRepository } from "../AuditRepository.ts"

export const makeMemoryAudit = (): AuditRepository => ({})
