import type { SqlClient } from "effect/sql/SqlClient"
import type { AttachmentRepository } from "effect-spec-agents/agent"

export const makeAttachments = (_sql: SqlClient): AttachmentRepository => ({})
