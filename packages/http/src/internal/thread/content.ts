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

/** What a part says of its file, whichever protocol it is in. */
export type FileFields = Partial<Record<"data" | "url" | "id" | "mimeType" | "filename", string | undefined>>

type Path = Issue["path"]

const maxFiles = 20

export const stringAt = (value: unknown, key: string): string | undefined =>
  Predicate.isObject(value) && typeof value[key] === "string" ? value[key] : undefined

const isText = (part: unknown) => stringAt(part, "type") === "text" && stringAt(part, "text") !== undefined

const fileOf = (
  { data, url, id, mimeType, filename }: FileFields,
  path: Path
): Effect.Effect<PostedFile, ServiceValidationError> => {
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

/** What the parts of a user's message say and carry. A part that is no text is a file, unless it has no `fieldsOf`. */
export const readContent: (
  parts: ReadonlyArray<unknown>,
  path: Path,
  fieldsOf: (part: unknown) => FileFields | undefined
) => Effect.Effect<Content, ServiceValidationError> = Effect.fnUntraced(function* (parts, path, fieldsOf) {
  const files: Array<PostedFile> = []
  for (const [at, part] of parts.entries()) {
    const fields = isText(part) ? undefined : fieldsOf(part)
    if (fields && files.push(yield* fileOf(fields, [...path, at])) > maxFiles) {
      return yield* ServiceValidationError.at(path, `Expected at most ${maxFiles} files.`)
    }
  }
  const text = parts.flatMap((part) => (isText(part) ? [stringAt(part, "text")] : [])).join("\n")
  if (text.trim() === "" && files.length === 0) return yield* ServiceValidationError.at(path, "Expected some text.")
  return { text, files }
})
