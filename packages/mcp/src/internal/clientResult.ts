import { isDeepStrictEqual } from "node:util"
import type * as McpSchema from "effect/ai/McpSchema"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { ToolError } from "effect-spec-agents/tools"
import { readableJson, readableText, textIn } from "./clientBytes.ts"
import { keepDigits } from "./clientNumbers.ts"

type Block = McpSchema.CallToolResult["content"][number]

const contentsOf = (resource: Extract<Block, { type: "resource" }>["resource"]) => {
  if ("text" in resource) return { text: resource.text }
  const text = textIn(resource.blob)
  return text === undefined ? { omittedBytes: resource.blob.length } : { text }
}

const attachmentOf = (block: Exclude<Block, { type: "text" }>): Schema.JsonObject => {
  if (block.type === "image" || block.type === "audio") {
    return { type: block.type, mimeType: block.mimeType, omittedBytes: block.data.length }
  }
  const { uri, mimeType } = block.type === "resource" ? block.resource : block
  const details =
    block.type === "resource_link"
      ? { name: block.title ?? block.name, ...(block.description && { description: block.description }) }
      : contentsOf(block.resource)
  return { type: block.type, uri, ...(mimeType && { mimeType }), ...details }
}

const parse = (text: string): Schema.Json | undefined =>
  Result.getOrUndefined(Result.try(() => JSON.parse(keepDigits(text))))

const spells = (text: string, value: unknown) => text === value || isDeepStrictEqual(parse(text), value)

/** A text that is JSON is looked at as such, since its escapes hide what its strings hold. */
const readable = (text: string): string => {
  const value = /^\s*[[{]/.test(text) ? parse(text) : undefined
  if (value === undefined) return readableText(text)
  const shown = readableJson(value)
  return isDeepStrictEqual(shown, value) ? text : JSON.stringify(shown)
}

/**
 * Servers repeat structured content as text, for older clients. Those that wrap a value in one key repeat only the
 * value, and a list with a text for each item.
 */
const withoutRepeats = (texts: ReadonlyArray<string>, data: unknown) => {
  const values = Predicate.isObject(data) ? Object.values(data) : []
  const inner = values.length === 1 ? values[0] : data
  if (Array.isArray(inner) && inner.length === texts.length && texts.every((text, at) => spells(text, inner[at])))
    return []
  return texts.filter((text) => !spells(text, data) && (inner === data || !spells(text, inner)))
}

/** What the model sees: structured content as it is, and otherwise `text`, `data` and `attachments` as they occur. */
export const readResult = ({
  content,
  structuredContent,
  isError
}: McpSchema.CallToolResult): Effect.Effect<Schema.Json, ToolError> => {
  const given = structuredContent as Schema.Json | undefined
  const texts = content.flatMap((block) => (block.type === "text" ? [block.text] : []))
  const text = (given === undefined ? texts : withoutRepeats(texts, given)).map(readable).join("\n")
  const data = given === undefined ? undefined : readableJson(given)
  if (isError) {
    const message = [text, JSON.stringify(data)].filter(Boolean).join("\n")
    return Effect.fail(new ToolError({ message: message || "The tool failed." }))
  }
  const attachments = content.flatMap((block) => (block.type === "text" ? [] : [readableJson(attachmentOf(block))]))
  if (data !== undefined && !text && attachments.length === 0) return Effect.succeed(data)
  return Effect.succeed({
    ...(text && { text }),
    ...(data !== undefined && { data }),
    ...(attachments.length > 0 && { attachments })
  })
}
