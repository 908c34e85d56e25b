import * as Schema from "effect/Schema"
import type { NotFound, PageSource, PreconditionFailed } from "effect-spec-agents"
import type { Scoped, StoreError } from "./Scoped.ts"
import { Time } from "./Time.ts"

/** A note that an agent keeps for the principal, without its whole text. */
export class NoteSummary extends Schema.Opaque<NoteSummary>()(
  Schema.Struct({
    agent: Schema.String,
    name: Schema.String,
    /** Its first 200 characters. */
    excerpt: Schema.String,
    /** In bytes of UTF-8. */
    size: Schema.Int,
    /** It was written after untrusted text, and its owner has not approved it. */
    untrusted: Schema.optionalKey(Schema.Literal(true)),
    updatedAt: Time
  })
) {}

export class Note extends Schema.Opaque<Note>()(
  Schema.Struct({
    ...NoteSummary.fields,
    text: Schema.String
  })
) {}

export interface NoteRepository {
  /** Adds a note or replaces its text, within `noteRules`, however many write at once. */
  readonly write: (note: Pick<Note, "agent" | "name" | "text" | "untrusted">) => Scoped<NoteSummary, PreconditionFailed>
  /** Makes a note trusted if it still has this text, and gives whether it has. */
  readonly approve: (note: Pick<Note, "agent" | "name" | "text">) => Scoped<boolean>
  readonly get: (agent: string, name: string) => Scoped<Note, NotFound>
  /** All of one agent's, whole, by name. */
  readonly all: (agent: string) => Scoped<ReadonlyArray<Note>>
  /** One agent's or every agent's, by agent and name. */
  readonly list: (agent?: string) => Scoped<PageSource<NoteSummary, StoreError>>
  /** Deletes one note, one agent's, or all, and gives how many there were. */
  readonly erase: (which: { readonly agent?: string; readonly name?: string }) => Scoped<number>
}
