import * as Effect from "effect/Effect"
import * as Base64 from "effect/encoding/Base64"
import * as Mime from "effect/http/Mime"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { type Issue, ServiceValidationError } from "effect-spec-agents"

/** The id of an attachment that was uploaded before, or a file in the message itself. */
export type PostedFile = string | { readonly name: string; readonly mediaType: string; readonly content: Uint8Array }

export interface Content {
  readonly text: string
  readonly files: ReadonlyArray<PostedFile>
}

type Path = Issue["path"]

const maxFiles = 20

const stringAt = (value: unknown, key: string): string | undefined =>
  Predicate.isObject(value) && typeof value[key] === "string" ? value[key] : undefined

const isText = (part: unknown) => stringAt(part, "type") === "text" && stringAt(part, "text") !== undefined

/** A media part's `source` in the words of the older `binary` part, which says the same. */
const asBinary = (part: unknown): unknown => {
  if (stringAt(part, "type") === "binary" || !Predicate.isObject(part)) return part
  const { source, metadata } = part
  const field = stringAt(source, "type") ?? ""
  return {
    [field === "file" ? "id" : field]: stringAt(source, "value"),
    mimeType: stringAt(source, "mimeType"),
    filename: stringAt(metadata, "filename") ?? stringAt(metadata, "name")
  }
}

const fileOf = (part: unknown, path: Path): Effect.Effect<PostedFile, ServiceValidationError> => {
  const [data, url, id, mimeType, filename] = ["data", "url", "id", "mimeType", "filename"].map((key) =>
    stringAt(asBinary(part), key)
  )
  // FileReader gives a data URL, and clients put it in either place.
  const [prefix = "", typeInUrl] = /^data:([^,]{0,200});base64,/.exec(data ?? url ?? "") ?? []
  if (data === undefined && prefix === "") {
    if (id !== undefined) return Effect.succeed(id)
    const message = "Expected text, or a file as base64 data or the id of an attachment. No link is fetched."
    return ServiceValidationError.at(path, message)
  }
  const mediaType = mimeType || typeInUrl || ""
  const name = filename || ["file", ...Option.toArray(Mime.getExtension(mediaType))].join(".")
  return Effect.mapBoth(Effect.fromResult(Base64.decodeLenient((data ?? url!).slice(prefix.length))), {
    onSuccess: (content) => ({ name, mediaType, content }),
    onFailure: () => ServiceValidationError.at(path, "The file's data is not base64.")
  })
}

/** What a user's message says and carries. */
export const readContent: (content: unknown, path: Path) => Effect.Effect<Content, ServiceValidationError> =
  Effect.fnUntraced(function* (content, path) {
    const parts: ReadonlyArray<unknown> = Array.isArray(content) ? content : [{ type: "text", text: content ?? "" }]
    const files: Array<PostedFile> = []
    for (const [at, part] of parts.entries()) {
      if (!isText(part) && files.push(yield* fileOf(part, [...path, at])) > maxFiles) {
        return yield* ServiceValidationError.at(path, `Expected at most ${maxFiles} files.`)
      }
    }
    const text = parts.flatMap((part) => (isText(part) ? [stringAt(part, "text")] : [])).join("\n")
    if (text.trim() === "" && files.length === 0) return yield* ServiceValidationError.at(path, "Expected some text.")
    return { text, files }
  })
