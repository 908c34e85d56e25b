import { Conflict } from "effect-spec-agents"
import type { Notice } from "./Notice.ts"
import type { ConversationStatus, StoredMessage } from "./Records.ts"

/** What staff add to a conversation: a reply, or the mark of a hand-over. */
export type Interjection = Pick<StoredMessage, "message" | "author" | "becomes">

/** The message that marks a change of hands. Without an `author`, the agent made it. */
export const handOverMark = (becomes: ConversationStatus, author?: string): Interjection => ({
  message: {
    role: "system",
    content:
      becomes === "handed_over"
        ? "[The conversation was handed over to staff.]"
        : "[Staff handed the conversation back to the assistant.]"
  },
  becomes,
  ...(author !== undefined && { author })
})

/** What an interjection causes. */
export const handOverNotices = (
  { becomes, author }: Interjection,
  about: Pick<Notice["data"], "tenantId" | "ownerId"> & { readonly agent: string; readonly conversationId: string }
): ReadonlyArray<Notice> => {
  const type = becomes === "handed_over" ? "conversation.handed_over" : "conversation.handed_back"
  return becomes ? [{ type, data: { ...about, ...(author !== undefined && { by: author }) } }] : []
}

/** Whether a person wrote it in the agent's place. */
export const isStaffReply = ({ author, becomes }: Interjection): boolean =>
  author !== undefined && becomes === undefined

export const conversationIsEmpty = (): Conflict =>
  new Conflict({ message: "Nothing has been said in this conversation yet." })
