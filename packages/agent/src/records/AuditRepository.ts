import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { PageSource } from "effect-spec-agents"
import { AuditSubject, Transport } from "#kernel"
import { Exposure } from "./Exposure.ts"
import { Owner } from "./Records.ts"
import type { Scoped, StoreError } from "./Scoped.ts"
import { Time } from "./Time.ts"

/** One attempt at a tool call, or at a service spec outside a run. */
export class AuditRecord extends Schema.Opaque<AuditRecord>()(
  Schema.Struct({
    id: Schema.String,
    /** Who made it. A caller who has not signed in has the id `""`. */
    owner: Owner,
    ipAddress: Schema.optionalKey(Schema.String),
    transport: Transport,
    runId: Schema.optionalKey(Schema.String),
    agent: Schema.optionalKey(Schema.String),
    /** Set on a model's own call of a tool. */
    callId: Schema.optionalKey(Schema.String),
    /** The name that it was called under. */
    name: Schema.String,
    /** Decoded if the call reached its gate, or else as they were sent. Secrets are masked. */
    arguments: Schema.Json,
    /** The rows that its spec says it is about. */
    subjects: Schema.optionalKey(Schema.Array(AuditSubject)),
    /** The arguments were too large to keep whole. */
    truncated: Schema.optionalKey(Schema.Literal(true)),
    /** `ok`, `interrupted`, the error's code, or how an approval ended: `withdrawn` or `expired`. */
    outcome: Schema.String,
    /** It was given an earlier call's answer, and did nothing. */
    replayed: Schema.optionalKey(Schema.Literal(true)),
    approvalId: Schema.optionalKey(Schema.String),
    /** The id of whoever approved or denied it. */
    approver: Schema.optionalKey(Schema.String),
    /** What that approver was told, where the model had read untrusted text. */
    exposure: Schema.optionalKey(Exposure),
    durationMillis: Schema.Finite,
    /** When the attempt ended. */
    createdAt: Time
  })
) {}

/** A record must match all that is given. */
export interface AuditFilter {
  readonly ownerId?: string | undefined
  readonly name?: string | undefined
  readonly outcome?: string | undefined
  /** Part of the name, compared as by `loosely`. */
  readonly nameContains?: string | undefined
  /** The outcome, compared as by `loosely`. */
  readonly outcomeLike?: string | undefined
  readonly transport?: Transport | undefined
  readonly runId?: string | undefined
  /** One of its subjects. */
  readonly subject?: AuditSubject | undefined
  /** It has no index, so give `runId`, or `ownerId` and `since`, with it. */
  readonly approvalId?: string | undefined
  /** At or after this time. */
  readonly since?: number | undefined
  /** Before this time. */
  readonly until?: number | undefined
}

/** A name or code without case and word breaks, so that "Not permitted" finds `not_permitted`. */
export const loosely = (text: string): string => text.toLowerCase().replace(/[\s_-]+/g, "")

/** Records are only appended, and outlast their runs. */
export interface AuditRepository {
  /**
   * Adds a record, in the transaction under way if there is one, unless its id is taken. It waits for a transaction
   * that has added the same id.
   */
  readonly append: (record: AuditRecord) => Effect.Effect<void, StoreError>
  /**
   * Every owner's records in the principal's tenant, newest first. The caller decides who may see them. It first closes
   * the tenant's approvals that have lapsed, so that the log is whole without any work in the background.
   */
  readonly list: (filter: AuditFilter) => Scoped<PageSource<AuditRecord, StoreError>>
}
