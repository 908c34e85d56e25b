import type * as Sdk from "@ai-sdk/provider"
import * as AiError from "effect/ai/AiError"
import type { ProviderOptions } from "effect/ai/LanguageModel"
import type * as Response from "effect/ai/Response"
import * as Tool from "effect/ai/Tool"
import * as Base64 from "effect/encoding/Base64"
import { splitContent } from "./thinkTags.ts"

type SdkPart = Sdk.LanguageModelV4Content | Sdk.LanguageModelV4StreamPart

/** The parts that a whole reply and a streamed one have in common. */
type CommonPart = Response.PartEncoded & Response.StreamPartEncoded

// The round trip drops `undefined`, which the SDKs leave in and Effect refuses.
const metadataOf = (part: SdkPart): { readonly metadata?: Response.ProviderMetadata } =>
  "providerMetadata" in part && part.providerMetadata
    ? { metadata: JSON.parse(JSON.stringify(part.providerMetadata)) }
    : {}

const parseArguments = ({ input, toolName }: Sdk.LanguageModelV4ToolCall): unknown => {
  try {
    return Tool.unsafeSecureJsonParse(input.trim() || "{}")
  } catch (cause) {
    throw new AiError.ToolParameterValidationError({ toolName, description: String(cause) })
  }
}

const countIn = (raw: Sdk.JSONObject | undefined, field: string): number =>
  typeof raw?.[field] === "number" ? raw[field] : 0

const toUsage = ({ inputTokens, outputTokens, raw }: Sdk.LanguageModelV4Usage): Response.FinishPartEncoded["usage"] => {
  const { total, cacheWrite = 0 } = inputTokens
  if (total === undefined) return { inputTokens: {}, outputTokens }
  // Chat Completions servers count cached tokens in fields of their own, and Google leaves thinking out of the output.
  const cacheRead =
    inputTokens.cacheRead || countIn(raw, "prompt_cache_hit_tokens") || countIn(raw, "num_cached_tokens")
  const billed = countIn(raw, "prompt_tokens") && countIn(raw, "total_tokens") - countIn(raw, "prompt_tokens")
  return {
    inputTokens: { total, cacheRead, cacheWrite, uncached: Math.max(0, total - cacheRead - cacheWrite) },
    outputTokens: billed > (outputTokens.total ?? 0) ? { ...outputTokens, total: billed } : outputTokens
  }
}

// Compatible servers have words of their own. One that is not known here stays `other`, since it may mean "aborted".
const statedReasons: ReadonlyArray<readonly [RegExp, Response.FinishReason]> = [
  [/length|max_?(\w+_)?tokens/i, "length"],
  [/filter|safety|armor|guardrail|sensitive|refusal/i, "content-filter"],
  [/^(tool|function)_?(calls?|use)$/i, "tool-calls"],
  [
    /^(eo[stg]|end|stop(ped)?|completed?|finish(ed)?|done|normal)(_?(of_?)?(token|turn|text|sequence|word))?$|^$/i,
    "stop"
  ]
]

const toFinishReason = ({ unified, raw }: Sdk.LanguageModelV4FinishReason): Response.FinishReason => {
  if (unified === "interrupted") return "error"
  return unified === "other" && raw !== undefined
    ? (statedReasons.find(([words]) => words.test(raw))?.[1] ?? "other")
    : unified
}

const toCommonParts = (part: SdkPart, options: ProviderOptions): Array<CommonPart> => {
  switch (part.type) {
    case "tool-call": {
      if (part.providerExecuted) return []
      // A caller that validates for itself gets the text as it came: parsing would round large numbers.
      const params = options.toolCallValidation === "deferred" ? part.input : parseArguments(part)
      return [{ type: "tool-call", id: part.toolCallId, name: part.toolName, params, ...metadataOf(part) }]
    }
    case "file": {
      if (part.data.type === "url") {
        const url = part.data.url.href
        return [{ type: "source", sourceType: "url", id: url, url, title: url, ...metadataOf(part) }]
      }
      const data = typeof part.data.data === "string" ? part.data.data : Base64.encode(part.data.data)
      return [{ type: "file", mediaType: part.mediaType, data, ...metadataOf(part) }]
    }
    case "source":
      return [{ ...part, title: part.title ?? "", ...metadataOf(part) }]
    case "response-metadata":
      return [{ type: part.type, id: part.id, modelId: part.modelId }]
    case "finish": {
      const [reason, { raw }] = [toFinishReason(part.finishReason), part.finishReason]
      const stated = reason === "other" && raw && { metadata: { ...metadataOf(part).metadata, finish: { raw } } }
      return [{ type: "finish", reason, usage: toUsage(part.usage), ...metadataOf(part), ...stated }]
    }
    default:
      return []
  }
}

/** A whole reply as Effect's parts. */
export const toParts = (
  { content, response, ...end }: Sdk.LanguageModelV4GenerateResult,
  options: ProviderOptions
): Array<Response.PartEncoded> => [
  ...toCommonParts({ ...response, type: "response-metadata" }, options),
  ...splitContent(content, end.finishReason).flatMap((part): Array<Response.PartEncoded> =>
    part.type === "text" || part.type === "reasoning"
      ? [{ type: part.type, text: part.text, ...metadataOf(part) }]
      : toCommonParts(part, options)
  ),
  ...toCommonParts({ ...end, type: "finish" }, options)
]

/** One event of a stream as Effect's parts: none, where Effect has no equal. */
export const toStreamParts = (
  part: Sdk.LanguageModelV4StreamPart,
  options: ProviderOptions
): Array<Response.StreamPartEncoded> => {
  switch (part.type) {
    case "text-start":
    case "text-end":
    case "reasoning-start":
    case "reasoning-end":
      return [{ type: part.type, id: part.id, ...metadataOf(part) }]
    case "text-delta":
    case "reasoning-delta":
      return [{ type: part.type, id: part.id, delta: part.delta, ...metadataOf(part) }]
    case "tool-input-start":
      return [{ type: "tool-params-start", id: part.id, name: part.toolName }]
    case "tool-input-delta":
      return [{ type: "tool-params-delta", id: part.id, delta: part.delta }]
    case "tool-input-end":
      return [{ type: "tool-params-end", id: part.id }]
    default:
      return toCommonParts(part, options)
  }
}
