import * as AiError from "effect/ai/AiError"
import * as Response from "effect/ai/Response"
import type * as Tool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"

type Part = Response.StreamPart<Record<string, Tool.Any>>

const AnyCall = Response.ToolCallPart("", Schema.Unknown).mapFields((fields) => ({ ...fields, name: Schema.String }))

const decode = Schema.decodeUnknownResult(Schema.Union([AnyCall, Response.StreamPart(Toolkit.empty)]))

const brand = "~effect/ai/Response/Part"
const reasons: ReadonlyArray<string> = Response.FinishReason.literals

const holdsCounts = (counts: Readonly<Record<string, unknown>> | undefined, fields: object): boolean => {
  for (const name in counts) {
    if (!Object.hasOwn(fields, name) || !(counts[name] === undefined || Number.isSafeInteger(counts[name])))
      return false
  }
  return typeof counts === "object" && counts !== null
}

/** A part without metadata, as the schema would decode it in many times as long. Replies are made of little else. */
const bare = (part: Response.StreamPartEncoded): Part | undefined => {
  if (part.metadata !== undefined) return undefined
  switch (part.type) {
    case "text-start":
    case "text-end":
    case "reasoning-start":
    case "reasoning-end":
    case "tool-params-end": {
      const { type, id } = part
      return typeof id === "string" ? { type, id, metadata: {}, "~effect/ai/Response/Part": brand } : undefined
    }
    case "text-delta":
    case "reasoning-delta":
    case "tool-params-delta": {
      const { type, id, delta } = part
      if (typeof id !== "string" || typeof delta !== "string") return undefined
      return { type, id, delta, metadata: {}, "~effect/ai/Response/Part": brand }
    }
    case "tool-call": {
      const { type, id, name, params } = part
      if (typeof id !== "string" || typeof name !== "string" || params === undefined || "providerExecuted" in part)
        return undefined
      return { type, id, name, params, providerExecuted: false, metadata: {}, "~effect/ai/Response/Part": brand }
    }
    case "finish": {
      const { type, reason } = part
      const [{ inputTokens, outputTokens }, { fields }] = [part.usage ?? {}, Response.Usage]
      const isCounted =
        holdsCounts(inputTokens, fields.inputTokens.fields) && holdsCounts(outputTokens, fields.outputTokens.fields)
      if (!isCounted || !reasons.includes(reason) || "response" in part) return undefined
      // The class's constructor would parse the counts again.
      const usage = Object.assign(Object.create(Response.Usage.prototype), { inputTokens, outputTokens })
      return { type, reason, usage, metadata: {}, "~effect/ai/Response/Part": brand }
    }
    default:
      return undefined
  }
}

/** Checks a provider's part as `LanguageModel` does. A call may name any tool, with any arguments. */
export const decodePart = (
  encoded: Response.StreamPartEncoded,
  refuse: (error: AiError.AiError) => undefined
): Part | undefined =>
  bare(encoded) ??
  Result.match(decode(encoded), {
    onSuccess: (part) => part as Part,
    onFailure: (error) =>
      refuse(
        AiError.make({
          module: "LanguageModel",
          method: "streamText",
          reason: AiError.InvalidOutputError.fromSchemaError(error)
        })
      )
  })
