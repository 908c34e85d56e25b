import type { CallChunk, Chunk, Message, Metadata, Part } from "./protocol.ts"

/** A tool part after one more of its chunks. */
const advanced = (part: Part, chunk: CallChunk): object => {
  switch (chunk.type) {
    case "tool-input-available":
      return { toolCallId: chunk.toolCallId, state: "input-available", input: chunk.input, providerExecuted: true }
    case "tool-approval-request": {
      const { approvalId: id, approvalDescriptor: descriptor, reason: requestReason, isAutomatic } = chunk
      return { state: "approval-requested", approval: { id, descriptor, requestReason, isAutomatic } }
    }
    case "tool-approval-response": {
      const { approved, reason } = chunk
      return { state: "approval-responded", approval: Object.assign({}, part["approval"], { approved, reason }) }
    }
    case "tool-output-available":
      return { state: "output-available", output: chunk.output }
    case "tool-output-error":
      return { state: "output-error", errorText: chunk.errorText, toolMetadata: chunk.toolMetadata }
    case "tool-output-denied":
      return { state: "output-denied" }
  }
}

const messageOf = (id: string, chunks: ReadonlyArray<Chunk>): Message => {
  const parts: Array<Part> = []
  const calls = new Map<string, Part>()
  let metadata: Metadata | undefined
  for (const chunk of chunks) {
    if ("toolCallId" in chunk) {
      if (chunk.type === "tool-input-available") {
        parts.push({ type: `tool-${chunk.toolName}` })
        calls.set(chunk.toolCallId, parts.at(-1)!)
      }
      const part = calls.get(chunk.toolCallId)!
      Object.assign(part, advanced(part, chunk))
    } else if ("messageMetadata" in chunk) metadata = chunk.messageMetadata
    else if ("delta" in chunk) parts.at(-1)!["text"] += chunk.delta
    else if (chunk.type === "text-start") parts.push({ type: "text", text: "", state: "done" })
    else if (chunk.type === "reasoning-start") parts.push({ type: "reasoning", id: chunk.id, text: "", state: "done" })
    else if (chunk.type === "start-step") parts.push({ type: "step-start" })
    else if (chunk.type === "reset-step") parts.splice(parts.findLastIndex(({ type }) => type === "step-start") + 1)
  }
  return { id, role: "assistant", ...(metadata && { metadata }), parts }
}

/** The messages that the SDK's client makes of these chunks. */
export const messagesOf = (chunks: ReadonlyArray<Chunk>): ReadonlyArray<Message> => {
  const groups: Array<readonly [id: string, chunks: Array<Chunk>]> = []
  for (const chunk of chunks) {
    if (chunk.type === "start") groups.push([chunk.messageId, []])
    groups.at(-1)![1].push(chunk)
  }
  return groups.map(([id, own]) => messageOf(id, own))
}
