import type { SqlClient } from "effect/sql/SqlClient"
import type { SpendRepository } from "effect-spec-agents/agent"

export const makeSpend = (_sql: SqlClient): SpendRepository => ({})
