import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { CurrentPrincipal, NotFound, NotPermitted, PageSource } from "effect-spec-agents"
import type { Scoped, StoreError } from "./Scoped.ts"
import { Time } from "./Time.ts"

/** A file of the principal's, without its bytes. */
export class Attachment extends Schema.Opaque<Attachment>()(
  Schema.Struct({
    id: Schema.String,
    name: Schema.String,
    mediaType: Schema.String,
    /** How a model is given it, going by its bytes. `other` is only mentioned. */
    kind: Schema.Literals(["text", "image", "pdf", "other"]),
    /** On text: the encoding of its bytes. */
    charset: Schema.optionalKey(Schema.String),
    /** In bytes. */
    size: Schema.Int,
    createdAt: Time
  })
) {}

export interface AttachmentRepository {
  /** Bytes that the principal has stored already are not stored again. */
  readonly add: (file: Omit<Attachment, "size" | "createdAt">, bytes: Uint8Array) => Scoped<Attachment>
  readonly get: (id: string) => Scoped<Attachment, NotFound>
  readonly read: (id: string) => Scoped<{ readonly attachment: Attachment; readonly bytes: Uint8Array }, NotFound>
  /** Newest first. */
  readonly list: Scoped<PageSource<Attachment, StoreError>>
  /** Its bytes go with it, unless another attachment has the same. */
  readonly remove: (id: string) => Scoped<void, NotFound>
  /**
   * Runs `append`, which adds a prompt to a conversation, and records that the conversation refers to these
   * attachments: both or neither. Deleting the last conversation that refers to an attachment deletes it.
   */
  readonly attach: <A, E>(
    conversationId: string,
    ids: ReadonlyArray<string>,
    append: Effect.Effect<A, E, CurrentPrincipal>
  ) => Effect.Effect<A, E | NotFound | NotPermitted | StoreError, CurrentPrincipal>
}
