import * as Effect from "effect/Effect"
import * as Mime from "effect/http/Mime"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import { ServiceValidationError } from "effect-spec-agents"
import type { Attachment } from "../../records/AttachmentRepository.ts"

// Providers refuse a file whose label is not what its bytes are, and people's labels are often wrong.

/** The images that providers take, by how they begin. */
const signatures: ReadonlyArray<readonly [mediaType: string, hex: RegExp]> = [
  ["image/png", /^89504e470d0a1a0a/],
  ["image/jpeg", /^ffd8ff/],
  ["image/gif", /^474946383[79]61/],
  ["image/webp", /^52494646.{8}57454250/]
]

const textTypes = /^text\/|^application\/(x-)?(csv|json|jsonl|ndjson|xml|yaml|toml|sql|javascript|sh)$|\+(json|xml)$/

/** What clients send when they do not know. */
const vagueTypes = ["application/octet-stream", "application/x-www-form-urlencoded"]

const unknownType = "application/octet-stream"

// Loaded on use. Node 20's own decoder misreads windows-1252, and has nothing that reads a byte order mark.
const encodings = Effect.promise(() => import("@exodus/bytes/encoding.js"))

/** A stored text's characters, with line feeds. */
export const textOf = (bytes: Uint8Array, charset = "utf-8"): Effect.Effect<string> =>
  Effect.map(encodings, ({ TextDecoder }) => new TextDecoder(charset).decode(bytes).replace(/\r\n?/g, "\n"))

/** The encoding of the bytes, where a byte order mark outranks the label, and why they are no text in it. */
const readAsText = Effect.fnUntraced(function* (bytes: Uint8Array, labelled: string) {
  const { getBOMEncoding, normalizeEncoding, TextDecoder } = yield* encodings
  const charset = getBOMEncoding(bytes) ?? labelled
  if (!normalizeEncoding(charset)) return { charset, fault: `cannot be read: "${charset}" is no known charset` }
  const text = Result.try(() => new TextDecoder(charset, { fatal: true }).decode(bytes))
  const isText = Result.isSuccess(text) && !text.success.includes("\0")
  return { charset, fault: isText ? undefined : `is not text in ${charset.toUpperCase()}` }
})

const pdfType = "application/pdf"

/** What stands before a PDF's header, if the bytes have one within their first kilobyte, where readers look for it. */
const pdfLead = (bytes: Uint8Array): string | undefined =>
  /^(.*?)%PDF-/s.exec(String.fromCharCode(...bytes.subarray(0, 1024)))?.[1]

/** A PDF from its header on. Providers are stricter than readers. */
export const pdfOf = (bytes: Uint8Array): Uint8Array => bytes.subarray(pdfLead(bytes)?.length)

/** What a file is, from its bytes and the Content-Type that it came with. Text that would be misread is refused. */
export const describeFile: (
  name: string,
  contentType: string,
  bytes: Uint8Array
) => Effect.Effect<Pick<Attachment, "kind" | "mediaType" | "charset">, ServiceValidationError> = Effect.fnUntraced(
  function* (name, contentType, bytes) {
    const head = Array.from(bytes.subarray(0, 12), (byte) => byte.toString(16).padStart(2, "0")).join("")
    const [signed] = signatures.find(([, hex]) => hex.test(head)) ?? []
    if (signed) return { kind: "image", mediaType: signed }

    const label = /^\s*([\w.+-]{1,100}\/[\w.+-]{1,100})\s*(;|$)/.exec(contentType)?.[1]?.toLowerCase() ?? unknownType
    const byName = Option.getOrElse(Mime.getType(name), () => unknownType)
    // A text or an archive may hold the header too, so past a mark and blanks it takes the file's word.
    const lead = pdfLead(bytes)
    if (lead !== undefined && (/^(ï»¿)?\s*$/.test(lead) || [byName, label].includes(pdfType))) {
      return { kind: "pdf", mediaType: pdfType }
    }
    const textType = [byName, label].find((type) => textTypes.test(type))
    const labelled = /;\s*charset="?([^\s";]{1,40})/i.exec(contentType)?.[1]?.toLowerCase() ?? "utf-8"
    const { charset, fault } = yield* readAsText(bytes, labelled)
    if (fault === undefined) return { kind: "text", mediaType: textType ?? "text/plain", charset }
    if (textType === undefined) return { kind: "other", mediaType: vagueTypes.includes(label) ? byName : label }
    return yield* ServiceValidationError.at(
      ["content"],
      `${JSON.stringify(name)} ${fault}. Save it as UTF-8, or name its encoding in its type, as in "${textType}; charset=windows-1252".`,
      "invalid_encoding"
    )
  }
)
