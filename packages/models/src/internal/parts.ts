import * as AiError from "effect/ai/AiError"
import * as Response from "effect/ai/Response"
import type * as Tool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import type { NonEmptyReadonlyArray } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"

type Part = Response.StreamPart<Record<string, Tool.Any>>

const AnyCall = Response.ToolCallPart("", Schema.Unknown).mapFields((fields) => ({ ...fields, name: Schema.String }))

const decodePart = Schema.decodeUnknownExit(Schema.Union([AnyCall, Response.StreamPart(Toolkit.empty)]))

const brand = "~effect/ai/Response/Part"

/** A bare delta or call, as the schema would decode it. Replies are made of little else. */
const bare = (part: Response.StreamPartEncoded): Part | undefined => {
  if (part.metadata !== undefined) return undefined
  if (part.type === "text-delta" || part.type === "reasoning-delta") {
    const { type, id, delta } = part
    if (typeof id === "string" && typeof delta === "string")
      return { type, id, delta, metadata: {}, "~effect/ai/Response/Part": brand }
  } else if (part.type === "tool-call" && !("providerExecuted" in part)) {
    const { type, id, name, params } = part
    if (typeof id === "string" && typeof name === "string" && params !== undefined)
      return { type, id, name, params, providerExecuted: false, metadata: {}, "~effect/ai/Response/Part": brand }
  }
}

/** Checks a provider's parts as `LanguageModel` does. A call may name any tool, with any arguments. */
export const decodeParts = (
  encoded: NonEmptyReadonlyArray<Response.StreamPartEncoded>
): Effect.Effect<NonEmptyReadonlyArray<Part>, AiError.AiError> => {
  const parts: Array<Part> = []
  for (const part of encoded) {
    const plain = bare(part)
    if (plain) {
      parts.push(plain)
      continue
    }
    const decoded = decodePart(part)
    if (Exit.isFailure(decoded)) return Effect.mapError(Effect.failCause(decoded.cause), invalid)
    parts.push(decoded.value as Part)
  }
  return Effect.succeed(parts as [Part, ...Array<Part>])
}

const invalid = (error: Schema.SchemaError): AiError.AiError =>
  AiError.make({
    module: "LanguageModel",
    method: "streamText",
    reason: AiError.InvalidOutputError.fromSchemaError(error)
  })
