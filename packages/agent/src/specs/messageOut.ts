import type * as Prompt from "effect/ai/Prompt"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { FieldMarking, Presenter } from "effect-spec-agents"
import { attachmentIdOf } from "../internal/conversation/promptMessage.ts"
import { partsOf } from "../internal/conversation/transcript.ts"
import { isStepNote } from "../internal/plan/steps.ts"
import { ConversationStatus, type StoredMessage } from "../records/Records.ts"

/** A message, with the parts that its reader may see where those are not all. */
export type ShownMessage = StoredMessage & { readonly parts?: ReadonlyArray<Prompt.PartEncoded> }

// It names no `options`, so providers' signatures stay in the store.
const Part = Schema.Union([
  Schema.Struct({ type: Schema.Literals(["text", "reasoning"]), text: Schema.String }),
  Schema.Struct({
    type: Schema.Literal("attachment"),
    id: Schema.String,
    name: Schema.String,
    mediaType: Schema.String
  }),
  Schema.Struct({ type: Schema.Literal("tool-call"), id: Schema.String, name: Schema.String, params: Schema.Json }),
  Schema.Struct({
    type: Schema.Literal("tool-result"),
    id: Schema.String,
    name: Schema.String,
    isFailure: Schema.Boolean,
    result: Schema.Json,
    editedArguments: Schema.optionalKey(
      Schema.Json.annotate({ description: "What an approver changed the arguments to." })
    ),
    isPlanned: Schema.optionalKey(Schema.Literal(true).annotate({ description: "It only added a step to the plan." }))
  })
])

export const MessageOut = Presenter.make(
  Schema.Struct({
    seq: Schema.Int,
    runId: Schema.String,
    role: Schema.Literals(["system", "user", "assistant", "tool"]),
    author: Schema.optionalKey(Schema.String.annotate({ description: "The member of staff who wrote or did it." })),
    becomes: Schema.optionalKey(
      ConversationStatus.annotate({ description: "The conversation's status from here on." })
    ),
    content: FieldMarking.untrusted(Schema.Array(Part)),
    createdAt: Schema.Date
  }),
  ({ seq, runId, message, editedArguments, note, parts = partsOf(message), createdAt, ...rest }: ShownMessage) => ({
    seq,
    runId,
    role: message.role,
    ...Struct.pick(rest, ["author", "becomes"]),
    content: parts.map((part) =>
      part.type === "file"
        ? { type: "attachment", id: attachmentIdOf(part), name: part.fileName, mediaType: part.mediaType }
        : {
            ...part,
            ...(editedArguments !== undefined && { editedArguments }),
            ...(isStepNote(note) && { isPlanned: true })
          }
    ) as ReadonlyArray<typeof Part.Type>,
    createdAt: new Date(createdAt)
  })
)
