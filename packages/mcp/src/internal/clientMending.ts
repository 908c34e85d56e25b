import * as McpSchema from "effect/ai/McpSchema"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"

// Effect's client refuses a whole answer for one sloppy field. Servers write null for what they lack, and those in PHP
// write [] for an empty object. So each answer is cut down to what we use, and that is put right.

type Fields = Record<string, unknown>

/** An object's fields that are not null. Anything else has none. */
export const fieldsOf = (value: unknown): Fields =>
  Predicate.isObject(value) ? Record.filter(value, Predicate.isNotNull) : {}

const itemsOf = (value: unknown): ReadonlyArray<unknown> => (Array.isArray(value) ? value : [])

const readTool = Schema.decodeUnknownOption(McpSchema.Tool)
const readBlock = Schema.decodeUnknownOption(Schema.toCodecJson(McpSchema.ContentBlock))

/** The answer to `initialize` or `server/discover`. */
export const mendGreeting = (greeting: unknown): Fields => {
  const { capabilities, serverInfo, _meta, ...rest } = fieldsOf(greeting)
  const { name = "", version = "" } = fieldsOf(serverInfo)
  return {
    ...rest,
    capabilities: fieldsOf(capabilities).tools ? { tools: {} } : {},
    serverInfo: { name: String(name), version: String(version) }
  }
}

const mendInput = (inputSchema: unknown): Fields => {
  const { properties, required, ...rest } = fieldsOf(inputSchema)
  return {
    ...rest,
    type: "object",
    properties: Record.map(fieldsOf(properties), (schema) => (Array.isArray(schema) ? {} : schema)),
    required: itemsOf(required)
  }
}

/** A page of `tools/list`, without the tools that are past mending. */
export const mendPage: (page: unknown) => Effect.Effect<Fields> = Effect.fnUntraced(function* (page) {
  const { tools, nextCursor, _meta, ...rest } = fieldsOf(page)
  const kept: Array<unknown> = []
  for (const tool of itemsOf(tools)) {
    const { inputSchema, annotations, _meta, outputSchema: _, icons: __, ...fields } = fieldsOf(tool)
    const mended = {
      ...fields,
      inputSchema: mendInput(inputSchema),
      annotations: fieldsOf(annotations),
      _meta: fieldsOf(_meta)
    }
    if (Option.isSome(readTool(mended))) kept.push(mended)
    else yield* Effect.logWarning(`The MCP tool ${JSON.stringify(fields.name)} is malformed, so it is left out.`)
  }
  return { ...rest, tools: kept, ...(Boolean(nextCursor) && { nextCursor }) }
})

const essenceOf = (part: unknown): Fields => {
  const { annotations: _, icons: __, _meta, ...fields } = fieldsOf(part)
  return fields
}

const mendBlock = (block: unknown): Fields => {
  const { resource, ...fields } = essenceOf(block)
  const mended = resource ? { ...fields, resource: essenceOf(resource) } : fields
  return Option.isSome(readBlock(mended))
    ? mended
    : { type: "text", text: "(A part of the result is malformed, so it is left out.)" }
}

/** The answer to `tools/call`. Structured content is the tool's own, and keeps its nulls. */
export const mendResult = (result: unknown): Fields => {
  const { content = [], _meta, ...rest } = fieldsOf(result)
  return { ...rest, content: Array.isArray(content) ? content.map(mendBlock) : content }
}
