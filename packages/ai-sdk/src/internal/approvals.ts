import type { ModelMessage } from "ai"

/**
 * The id of the approval that a call is run on, if it is. The SDK draws that id afresh for each question, whereas some
 * providers give the first call of every reply the same id.
 */
export const approvalOf = (toolCallId: string, messages: ReadonlyArray<ModelMessage> = []): string | undefined => {
  const [asking, last] = [messages.filter(({ role }) => role === "assistant"), messages.at(-1)]
  if (last?.role !== "tool") return undefined
  const approved = last.content.flatMap((part) =>
    part.type === "tool-approval-response" && part.approved ? [part.approvalId] : []
  )
  if (last.content.some((part) => part.type === "tool-result" && part.toolCallId === toolCallId)) return undefined
  return asking
    .flatMap(({ content }) => (typeof content === "string" ? [] : [...content]))
    .flatMap((part) =>
      part.type === "tool-approval-request" && part.toolCallId === toolCallId ? [part.approvalId] : []
    )
    .find((id) => approved.includes(id))
}
