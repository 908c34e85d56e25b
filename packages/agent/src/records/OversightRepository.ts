import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import type { Conflict, NotFound, PageSource } from "effect-spec-agents"
import type { RunStatus } from "../Run.ts"
import type { Interjection } from "./handOverMarks.ts"
import { Conversation, ConversationStatus, RunRecord, type StoredMessage } from "./Records.ts"
import type { Scoped, StoreError } from "./Scoped.ts"

export class OverseenConversation extends Schema.Opaque<OverseenConversation>()(
  Schema.Struct({
    ...Struct.omit(Conversation.fields, ["metadata"]),
    ownerId: Schema.String,
    status: ConversationStatus,
    /** `false` where an agent or a workflow wrote its prompts. */
    isListed: Schema.Boolean
  })
) {}

export class OverseenRun extends Schema.Opaque<OverseenRun>()(
  Schema.Struct({
    ...Struct.pick(RunRecord.fields, ["id", "conversationId", "agent", "master", "status", "createdAt"]),
    ownerId: Schema.String
  })
) {}

/** A record must match all that is given. */
export interface OversightFilter<Status> {
  readonly ownerId?: string | undefined
  readonly agent?: string | undefined
  readonly status?: Status | undefined
  /** At or after this time. */
  readonly since?: number | undefined
  /** Before this time. */
  readonly until?: number | undefined
}

/** Every owner's records in the principal's tenant. The caller decides who may see them. */
export interface OversightRepository {
  /** The listed ones, by `updatedAt`, newest first. */
  readonly conversations: (
    filter: OversightFilter<ConversationStatus>
  ) => Scoped<PageSource<OverseenConversation, StoreError>>
  /** The principal's own, since a chat client chooses the id and two owners may have the same. */
  readonly conversation: (id: string) => Scoped<OverseenConversation, NotFound>
  /**
   * Appends to the principal's own conversation, if its status is `from`, and changes that as the message `becomes`.
   * The message gets the `runId` of the one before it. `Conflict` while a worker holds a run of it, or it is empty.
   */
  readonly interject: (
    id: string,
    from: ConversationStatus,
    what: Interjection
  ) => Scoped<StoredMessage | undefined, NotFound | Conflict>
  /** By `createdAt`, newest first. */
  readonly runs: (
    filter: OversightFilter<RunStatus> & { readonly conversationId?: string | undefined }
  ) => Scoped<PageSource<OverseenRun, StoreError>>
  readonly run: (id: string) => Scoped<OverseenRun, NotFound>
  /** Of the principal's own conversation: the messages of the outermost one and of all sub-runs under that, in no order. */
  readonly family: (id: string) => Scoped<ReadonlyArray<StoredMessage>>
}
