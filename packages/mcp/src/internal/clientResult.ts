import type * as McpSchema from "effect/ai/McpSchema"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { ToolError } from "effect-spec-agents/tools"

type Block = McpSchema.CallToolResult["content"][number]

/** A result is JSON text, in which bytes would tell a model nothing. It is told what they were. */
const attachmentOf = (block: Exclude<Block, { type: "text" }>): Schema.JsonObject => {
  if (block.type === "image" || block.type === "audio") {
    return { type: block.type, mimeType: block.mimeType, omittedBytes: block.data.length }
  }
  const { uri, mimeType } = block.type === "resource" ? block.resource : block
  const details =
    block.type === "resource_link"
      ? { name: block.title ?? block.name, ...(block.description && { description: block.description }) }
      : "text" in block.resource
        ? { text: block.resource.text }
        : { omittedBytes: block.resource.blob.length }
  return { type: block.type, uri, ...(mimeType && { mimeType }), ...details }
}

/** What the model sees: structured content as it is, and otherwise `text`, `data` and `attachments` as they occur. */
export const readResult = ({
  content,
  structuredContent,
  isError
}: McpSchema.CallToolResult): Effect.Effect<Schema.Json, ToolError> => {
  const data = structuredContent as Schema.Json | undefined
  const json = JSON.stringify(data)
  const texts = content.flatMap((block) => (block.type === "text" ? [block.text] : []))
  if (isError) return Effect.fail(new ToolError({ message: texts.join("\n") || json || "The tool failed." }))

  // Servers repeat structured content as text, for older clients.
  const isRepeat = (text: string) =>
    data !== undefined && (/^\s*[[{]/.test(text) || json.includes(JSON.stringify(text).slice(1, -1)))
  const text = texts.filter((text) => !isRepeat(text)).join("\n")
  const attachments = content.flatMap((block) => (block.type === "text" ? [] : [attachmentOf(block)]))
  if (data !== undefined && !text && attachments.length === 0) return Effect.succeed(data)
  return Effect.succeed({
    ...(text && { text }),
    ...(data !== undefined && { data }),
    ...(attachments.length > 0 && { attachments })
  })
}
