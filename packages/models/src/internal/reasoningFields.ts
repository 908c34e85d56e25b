import type * as Sdk from "@ai-sdk/provider"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { from } from "./origin.ts"

// Servers that copy OpenAI's two APIs put reasoning in fields of their own, which the SDKs confuse or drop.

type Part = Sdk.LanguageModelV4StreamPart
type Model = Sdk.LanguageModelV4

/** The same model, whose streams pass through a reader that is also given the server's raw events. */
const reading = (model: Model, makeReader: () => (part: Part) => ReadonlyArray<Part>): Model => ({
  specificationVersion: model.specificationVersion,
  provider: model.provider,
  modelId: model.modelId,
  supportedUrls: model.supportedUrls,
  doGenerate: (options) => model.doGenerate(options),
  doStream: async (options) => {
    const { stream, ...rest } = await model.doStream({ ...options, includeRawChunks: true })
    const read = makeReader()
    const reader = new TransformStream<Part, Part>({
      transform: (part, controller) => read(part).forEach((part) => controller.enqueue(part))
    })
    return { ...rest, stream: stream.pipeThrough(reader) }
  }
})

const Said = Schema.Struct({
  reasoning: Schema.optional(Schema.NullOr(Schema.String)),
  reasoning_content: Schema.optional(Schema.NullOr(Schema.String)),
  reasoning_details: Schema.optional(Schema.NullOr(Schema.Array(Schema.JsonObject)))
})

const decodeChoices = Schema.decodeUnknownOption(
  Schema.Struct({
    choices: Schema.Array(Schema.Struct({ delta: Schema.optional(Said), message: Schema.optional(Said) }))
  })
)

const saidIn = (raw: unknown): typeof Said.Type => {
  const choice = Option.getOrUndefined(decodeChoices(raw))?.choices[0]
  return choice?.delta ?? choice?.message ?? {}
}

const textOf = (detail: Schema.JsonObject): string => [detail["text"], detail["summary"]].find(Predicate.isString) ?? ""

/** A stream gives a detail's text in pieces and its signature last. They go back as one. */
const addDetail = (details: Array<Schema.JsonObject>, piece: Schema.JsonObject): void => {
  const last = details.at(-1)
  const field = piece["type"] === "reasoning.text" ? "text" : piece["type"] === "reasoning.summary" ? "summary" : ""
  if (field && last && last["type"] === piece["type"] && last["index"] === piece["index"] && !last["signature"]) {
    const given = Object.fromEntries(Object.entries(piece).filter(([, value]) => value !== null && value !== ""))
    details[details.length - 1] = { ...last, ...given, [field]: textOf(last) + textOf(piece) }
  } else details.push(piece)
}

const readChat = (): ((part: Part) => ReadonlyArray<Part>) => {
  const id = "reasoning-details"
  const details: Array<Schema.JsonObject> = []
  let field: "reasoning" | "reasoning_content" | undefined
  return (part) => {
    if (part.type === "raw") {
      const { reasoning, reasoning_content, reasoning_details } = saidIn(part.rawValue)
      field ??= reasoning_content ? "reasoning_content" : reasoning ? "reasoning" : undefined
      const pieces = reasoning_details ?? []
      const begins: Array<Part> = details.length === 0 && pieces.length > 0 ? [{ type: "reasoning-start", id }] : []
      for (const piece of pieces) addDetail(details, piece)
      // Most servers say the same in both.
      const delta = field ? "" : pieces.map(textOf).join("")
      return delta ? [...begins, { type: "reasoning-delta", id, delta }] : begins
    }
    if (part.type === "reasoning-start" && field === "reasoning") return [{ ...part, ...from({ field }) }]
    if (part.type !== "finish" || details.length === 0) return [part]
    return [{ type: "reasoning-end", id, ...from({ field: "reasoning_details", details }) }, part]
  }
}

/** A Chat Completions model that notes whether its reasoning came as `reasoning` or `reasoning_details`. */
export const withChatReasoning = (model: Model): Model => ({
  ...reading(model, readChat),
  doGenerate: async (options) => {
    const result = await model.doGenerate(options)
    const { reasoning, reasoning_content, reasoning_details: details } = saidIn(result.response?.body)
    const content = result.content.map((part) =>
      part.type === "reasoning" && reasoning && !reasoning_content ? { ...part, ...from({ field: "reasoning" }) } : part
    )
    if (details?.length) {
      const text = reasoning || reasoning_content ? "" : details.map(textOf).join("")
      content.unshift({ type: "reasoning", text, ...from({ field: "reasoning_details", details }) })
    }
    return { ...result, content }
  }
})

const isReasoningText = Schema.is(
  Schema.Struct({ type: Schema.Literal("response.reasoning_text.delta"), item_id: Schema.String, delta: Schema.String })
)

const readResponses = (): ((part: Part) => ReadonlyArray<Part>) => {
  const id = "reasoning-text"
  let itemId: string | undefined
  return (part) => {
    if (part.type === "raw") {
      if (!isReasoningText(part.rawValue)) return []
      const begins: Array<Part> = itemId === undefined ? [{ type: "reasoning-start", id }] : []
      itemId = part.rawValue.item_id
      return [...begins, { type: "reasoning-delta", id, delta: part.rawValue.delta }]
    }
    if (part.type !== "reasoning-end" || itemId === undefined) return [part]
    // Where the item has encrypted content too, that is what goes back.
    const isEncrypted = Boolean(part.providerMetadata?.["openai"]?.["reasoningEncryptedContent"])
    const origin = from(isEncrypted ? { field: "none" } : { field: "reasoning_text", itemId })
    itemId = undefined
    return [part, { type: "reasoning-end", id, ...origin }]
  }
}

/** A Responses model that also gives the plain reasoning of open models, which OpenAI's own never show. */
export const withResponsesReasoning = (model: Model): Model => reading(model, readResponses)

// The SDK sends a reasoning item only with encrypted content, so plain reasoning passes through it under this.
const plain = "effect-spec-agents/reasoning_text"

export const toPlainReasoning = (itemId: string, text: string): Sdk.LanguageModelV4ReasoningPart => ({
  type: "reasoning",
  text,
  providerOptions: { openai: { itemId, reasoningEncryptedContent: plain } }
})

const isPlain = Schema.is(
  Schema.Struct({
    id: Schema.String,
    encrypted_content: Schema.Literal(plain),
    summary: Schema.Array(Schema.Struct({ text: Schema.String }))
  })
)

const restore = (_key: string, item: unknown): unknown => {
  if (!isPlain(item)) return item
  const content = item.summary.map(({ text }) => ({ type: "reasoning_text", text }))
  return { type: "reasoning", id: item.id, summary: [], content }
}

/** Puts plain reasoning back in its own field as the request leaves. */
export const sendingPlainReasoning =
  (send: typeof fetch): typeof fetch =>
  (input, init) =>
    typeof init?.body === "string" && init.body.includes(plain)
      ? send(input, { ...init, body: JSON.stringify(JSON.parse(init.body, restore)) })
      : send(input, init)
