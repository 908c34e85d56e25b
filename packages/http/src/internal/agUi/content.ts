import type * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Issue, ServiceValidationError } from "effect-spec-agents"
import { type Content, type FileFields, readContent, stringAt } from "../thread/content.ts"

/** A media part's `source` says the same as the older `binary` part, in other words. */
const fieldsOf = (part: unknown): FileFields => {
  if (stringAt(part, "type") === "binary" || !Predicate.isObject(part)) {
    return Object.fromEntries(["data", "url", "id", "mimeType", "filename"].map((key) => [key, stringAt(part, key)]))
  }
  const { source, metadata } = part
  const field = stringAt(source, "type") ?? ""
  return {
    [field === "file" ? "id" : field]: stringAt(source, "value"),
    mimeType: stringAt(source, "mimeType"),
    filename: stringAt(metadata, "filename") ?? stringAt(metadata, "name")
  }
}

export const contentOf = (content: unknown, path: Issue["path"]): Effect.Effect<Content, ServiceValidationError> =>
  readContent(Array.isArray(content) ? content : [{ type: "text", text: content ?? "" }], path, fieldsOf)
