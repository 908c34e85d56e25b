import * as Schema from "effect/Schema"
import { Label } from "./Exposure.ts"

/** What the loop notes on a stored message. */
export class MessageMarks extends Schema.Opaque<MessageMarks>()(
  Schema.Struct({
    /** On a prompt or a result: that of its text. On a reply or a summary: that of all which its model had been sent. */
    label: Schema.optionalKey(Label),
    /** On a summary, whose role is `system`: the `seq` of the last prompt or reply that it stands for. */
    summarizes: Schema.optionalKey(Schema.Int),
    /** On a summary: the `seq` of the first message that a later run needs. No earlier one is loaded again. */
    neededFrom: Schema.optionalKey(Schema.Int),
    /** On a summary: the tools that the conversation had found or called, in the order of their last mention. */
    mentioned: Schema.optionalKey(Schema.Array(Schema.String)),
    /** On a summary: the ids of the conversation's calls that never got a result. */
    unanswered: Schema.optionalKey(Schema.Array(Schema.String)),
    /** On a reply: its provider refused the reasoning of the replies before it, and is not sent that again. */
    restartsReasoning: Schema.optionalKey(Schema.Boolean),
    /** On a note, whose role is `system`: the ids of calls that still waited when the conversation went on. */
    defers: Schema.optionalKey(Schema.Array(Schema.String)),
    /** On a note, whose role is `system`: the `seq` of a prompt that was refused, and that no model is sent. */
    refuses: Schema.optionalKey(Schema.Int)
  })
) {}
