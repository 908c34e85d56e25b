import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { PageSource, Transport } from "effect-spec-agents"
import type { Owner } from "./Records.ts"
import type { Scoped, StoreError } from "./Repositories.ts"

/** One attempt at a tool call, or at a service spec outside a run. */
export interface AuditRecord {
  readonly id: string
  /** Who made it. A caller who has not signed in has the id `""`. */
  readonly owner: Owner
  readonly ipAddress?: string
  readonly transport: Transport
  readonly runId?: string
  readonly agent?: string
  /** Set on a model's own call of a tool. */
  readonly callId?: string
  /** The name that it was called under. */
  readonly name: string
  /** Decoded if the call reached its gate, or else as they were sent. Secrets are masked. */
  readonly arguments: Schema.Json
  /** The arguments were too large to keep whole. */
  readonly truncated?: true
  /** `ok`, `interrupted` or the error's code. */
  readonly outcome: string
  /** It was given an earlier call's answer, and did nothing. */
  readonly replayed?: true
  readonly approvalId?: string
  /** The id of whoever approved or denied it. */
  readonly approver?: string
  readonly durationMillis: number
  /** When the attempt ended. */
  readonly createdAt: number
}

/** A record must match all that is given. */
export interface AuditFilter {
  readonly ownerId?: string | undefined
  readonly name?: string | undefined
  readonly outcome?: string | undefined
  readonly transport?: Transport | undefined
  readonly runId?: string | undefined
  /** At or after this time. */
  readonly since?: number | undefined
  /** Before this time. */
  readonly until?: number | undefined
}

/** Records are only appended, and outlast their runs. */
export interface AuditRepository {
  /**
   * Adds a record, in the transaction under way if there is one, unless its id is taken. It waits for a transaction
   * that has added the same id.
   */
  readonly append: (record: AuditRecord) => Effect.Effect<void, StoreError>
  /** Every owner's records in the principal's tenant, newest first. The caller decides who may see them. */
  readonly list: (filter: AuditFilter) => Scoped<PageSource<AuditRecord, StoreError>>
}
