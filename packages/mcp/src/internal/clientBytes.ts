import { isUtf8 } from "node:buffer"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"

// A result is JSON text, in which bytes would tell a model nothing and fill its context.

/** What the bytes say, if they are text. */
export const textIn = (bytes: Uint8Array): string | undefined =>
  isUtf8(bytes) && !bytes.includes(0) ? new TextDecoder().decode(bytes) : undefined

const noteOf = ({ length }: Uint8Array) => `[${length} bytes of binary data left out]`

/** Base64 of a text stays as it is. */
const unlessText = (base64: string) => {
  const bytes = Buffer.from(base64, "base64")
  return textIn(bytes) === undefined ? noteOf(bytes) : base64
}

/** How PNG, JPEG, GIF, RIFF, PDF and ZIP files begin in base64. */
const fileStart = /^(iVBORw0KGg|\/9j\/|_9j_|R0lGOD|UklGR|JVBERi0|UEsDB)/

/** Tokens and cursors are base64 too, but shorter, and a model must get those exactly. Hex and DNA lack a kind of letter. */
const isFile = (base64: string) =>
  fileStart.test(base64) || (base64.length >= 4096 && [/[a-z]/, /[A-Z]/, /\d/].every((kind) => kind.test(base64)))

const base64Run = /(?<=;base64,)[A-Za-z\d+/]+={0,2}|(?<![A-Za-z\d+/])[A-Za-z\d+/]{64}[A-Za-z\d+/]*={0,2}/g
/** Lines as mail and the `base64` command wrap them, and any words of the same letters that follow. */
const base64Lines = /(?<![A-Za-z\d+/])[A-Za-z\d+/]{76}\r?\n[A-Za-z\d+/\r\n]*={0,2}/g
/** The alphabet for URLs, in which Gmail gives attachments. Long cursors use it too, so only a known file counts. */
const base64UrlRun = /(?<![\w+/-])[\w-]{64}[\w-]*={0,2}(?![\w+/=-])/g
const wrappedBase64 = /^[A-Za-z\d+/]{60}[A-Za-z\d+/\r\n]*={0,2}\s{0,2}$/

/** A file that was read as UTF-8 and is none. Only its readable stretches stay. */
const withoutNoise = (text: string) =>
  text.includes("\0") && text.includes("\ufffd")
    ? text
        .split(/([^\0\ufffd]{32}[^\0\ufffd]*)/)
        .map((part, at) => (at % 2 === 1 || part === "" ? part : "[binary data left out]"))
        .join("")
    : text

const noteIfFile = (run: string, at: number, whole: string) =>
  whole.endsWith(";base64,", at) || isFile(run) ? unlessText(run) : run

/** The data ends with its first line that is not full. */
const noteIfWrappedFile = (run: string, at: number, whole: string) => {
  const last = /\n(?![^\r\n]{76}\r?\n)(.*)/.exec(run)!
  const end = last[1] ? last.index + last[0].length : run.slice(0, last.index).trimEnd().length
  return noteIfFile(run.slice(0, end), at, whole) + run.slice(end)
}

/** A text with a note in place of any binary data in it. */
export const readableText = (text: string): string =>
  wrappedBase64.test(text) && isFile(text)
    ? unlessText(text)
    : withoutNoise(text)
        .replace(base64UrlRun, (run) => (/[_-]/.test(run) && fileStart.test(run) ? unlessText(run) : run))
        .replace(base64Lines, noteIfWrappedFile)
        .replace(base64Run, noteIfFile)

/** Whether this field holds the bytes of a content block, which some servers repeat in their structured content. */
const holdsBytes = (block: Schema.JsonObject, key: string) =>
  key === "blob"
    ? "uri" in block
    : key === "data" && "mimeType" in block && /^(image|audio)$/.test(String(block["type"]))

/** The same for each string of a value. */
export const readableJson = (value: Schema.Json): Schema.Json => {
  if (typeof value === "string") return readableText(value)
  if (Array.isArray(value)) return value.map(readableJson)
  if (!Predicate.isObject(value)) return value
  const fields = value as Schema.JsonObject
  return Record.map(fields, (field, key) => {
    if (typeof field !== "string" || !holdsBytes(fields, key) || /[^\w+/=\r\n-]/.test(field)) return readableJson(field)
    const bytes = Buffer.from(field, "base64")
    return textIn(bytes) ?? noteOf(bytes)
  })
}
