import type { SqlClient } from "effect/sql/SqlClient"
import type { AuditRepository } from "effect-spec-agents/agent"

export const makeAudit = (_sql: SqlClient): AuditRepository => ({})
