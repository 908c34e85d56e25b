import { maskAuditedNotes } from "./auditedNotes.ts"
import { approvalEndings } from "./approvalEndings.ts"
import { approvalTables } from "./approvals.ts"
import { attachmentsTables } from "./attachments.ts"
import { auditSubjects, auditTables } from "./audit.ts"
import { conversationTables } from "./conversations.ts"
import { keyTables } from "./keys.ts"
import { notesTables, untrustedNotes } from "./notes.ts"
import { outboxTables } from "./outbox.ts"
import { oversightIndexes } from "./oversight.ts"
import { routineTables } from "./routines.ts"
import { runHolders, runTables } from "./runs.ts"
import { spendTables } from "./spend.ts"
import { blockedExecutions, workflowLeases, workflowTables } from "./workflow.ts"

export interface Migration {
  readonly id: number
  readonly name: string
  /** Whether releases that do not know this migration still work after it. They refuse the database otherwise. */
  readonly additive: boolean
  readonly statements: ReadonlyArray<string>
}

/**
 * The stored format. A released migration never changes: add another.
 *
 * - `key` joins tables. `id` is what callers know, and is unique only where it is visible.
 * - What is queried has a column. The rest of a record is JSON in a `text` column, since `jsonb` refuses NUL and lone
 *   surrogates and reorders keys. Other `text` columns are escaped as in `columns.ts`.
 * - Times and event ids are `float8`, which is exactly a JavaScript number on every driver. Times are the
 *   Effect `Clock`'s milliseconds.
 */
export const migrations: ReadonlyArray<Migration> = [
  {
    id: 1,
    name: "conversations, runs, approvals and keys",
    additive: true,
    statements: [
      ...conversationTables,
      ...runTables,
      ...approvalTables,
      ...keyTables,
      ...auditTables,
      ...spendTables,
      ...attachmentsTables,
      ...notesTables,
      ...workflowTables
    ]
  },
  {
    id: 2,
    name: "masked secrets, and approvals that end",
    additive: true,
    // The long scan comes first, before the approvals are locked.
    statements: [maskAuditedNotes, ...approvalEndings]
  },
  { id: 3, name: "leases of workflow executions", additive: true, statements: [workflowLeases] },
  { id: 4, name: "notifications", additive: true, statements: outboxTables },
  { id: 5, name: "oversight", additive: true, statements: oversightIndexes },
  { id: 6, name: "routines", additive: true, statements: [...routineTables, blockedExecutions] },
  { id: 7, name: "subjects of audit records", additive: true, statements: auditSubjects },
  { id: 8, name: "notes written after untrusted text", additive: true, statements: [untrustedNotes] },
  { id: 9, name: "the nodes that hold runs", additive: true, statements: [runHolders] }
]
