import * as Effect from "effect/Effect"
import * as Mime from "effect/http/Mime"
import * as Option from "effect/Option"
import { ServiceValidationError } from "effect-spec-agents"
import type { Attachment } from "../../records/AttachmentRepository.ts"

// Providers refuse a file whose label is not what its bytes are, and people's labels are often wrong.

/** The formats that providers take, by how they begin. */
const signatures: ReadonlyArray<readonly [mediaType: string, hex: RegExp]> = [
  ["image/png", /^89504e470d0a1a0a/],
  ["image/jpeg", /^ffd8ff/],
  ["image/gif", /^474946383[79]61/],
  ["image/webp", /^52494646.{8}57454250/],
  ["application/pdf", /^255044462d/]
]

const textTypes = /^text\/|^application\/(x-)?(csv|json|jsonl|ndjson|xml|yaml|toml|sql|javascript|sh)$|\+(json|xml)$/

/** What clients send when they do not know. */
const vagueTypes = ["application/octet-stream", "application/x-www-form-urlencoded"]

const unknownType = "application/octet-stream"

/** A text's characters, with line feeds. It throws unless the bytes are in that encoding. */
export const textOf = (bytes: Uint8Array, charset = "utf-8"): string => {
  const decoder = new TextDecoder(charset, { fatal: true })
  // Without `stream`, Node 20 reads windows-1252 as ISO 8859-1, and loses its euro sign and quotation marks.
  return (decoder.decode(bytes, { stream: true }) + decoder.decode()).replace(/\r\n?/g, "\n")
}

/** Why the bytes are not text in this encoding, if they are not. */
const faultOf = (bytes: Uint8Array, charset: string): string | undefined => {
  const misread = `is not text in ${charset.toUpperCase()}`
  try {
    const text = textOf(bytes, charset)
    // UTF-16 read as anything else, or in the wrong byte order; and UTF-8's mark read in a code page.
    return text.includes("\0") || /^(\ufffe|ï»¿)/.test(text) ? misread : undefined
  } catch (error) {
    return error instanceof RangeError ? `cannot be read: "${charset}" is no known charset` : misread
  }
}

/** What a file is, from its bytes and the Content-Type that it came with. Text that would be misread is refused. */
export const describeFile: (
  name: string,
  contentType: string,
  bytes: Uint8Array
) => Effect.Effect<Pick<Attachment, "kind" | "mediaType" | "charset">, ServiceValidationError> = Effect.fnUntraced(
  function* (name, contentType, bytes) {
    const head = Array.from(bytes.subarray(0, 12), (byte) => byte.toString(16).padStart(2, "0")).join("")
    const [signed] = signatures.find(([, hex]) => hex.test(head)) ?? []
    if (signed) return { kind: signed === "application/pdf" ? "pdf" : "image", mediaType: signed }

    const label = /^\s*([\w.+-]{1,100}\/[\w.+-]{1,100})\s*(;|$)/.exec(contentType)?.[1]?.toLowerCase() ?? unknownType
    const byName = Option.getOrElse(Mime.getType(name), () => unknownType)
    const textType = [byName, label].find((type) => textTypes.test(type))
    const charset = /;\s*charset="?([^\s";]{1,40})/i.exec(contentType)?.[1]?.toLowerCase() ?? "utf-8"
    const fault = faultOf(bytes, charset)
    if (fault === undefined) return { kind: "text", mediaType: textType ?? "text/plain", charset }
    if (textType === undefined) return { kind: "other", mediaType: vagueTypes.includes(label) ? byName : label }
    return yield* ServiceValidationError.at(
      ["content"],
      `${JSON.stringify(name)} ${fault}. Save it as UTF-8, or name its encoding in its type, as in "${textType}; charset=windows-1252" or "${textType}; charset=utf-16le".`,
      "invalid_encoding"
    )
  }
)
