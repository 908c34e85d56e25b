import type { SqlClient } from "effect/sql/SqlClient"
import type { NoteRepository } from "effect-spec-agents/agent"

export const makeNotes = (_sql: SqlClient): NoteRepository => ({})
