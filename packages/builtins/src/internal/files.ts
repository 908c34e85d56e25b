import * as Fs from "node:fs/promises"
import * as Path from "node:path"
import { ToolError } from "effect-spec-agents/tools"

// These take real paths. Effect's FileSystem can neither refuse a link on opening nor read a folder bit by bit.

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = Fs.constants

const notAFile = () => new ToolError({ code: "not_a_file", message: "The path is a folder or a device, not a file." })

const notText = (offset: number) =>
  new ToolError({
    code: "not_text",
    message: `The file is not UTF-8 text${offset > 0 ? ', or the offset is inside a character; use a "next"' : ""}.`
  })

export const read = async (
  path: string,
  offset: number,
  maxBytes: number
): Promise<{ readonly text: string; readonly size: number; readonly next?: number }> => {
  // A link put there since the check is not followed, and a pipe is not waited for.
  const file = await Fs.open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK)
  try {
    const stats = await file.stat()
    if (!stats.isFile()) throw notAFile()
    const { buffer, bytesRead } = await file.read(Buffer.alloc(maxBytes), 0, maxBytes, offset)
    const hasMore = offset + bytesRead < stats.size
    const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true })
    const text = decoder.decode(buffer.subarray(0, bytesRead), { stream: hasMore })
    if (text.includes("\0")) throw notText(0)
    const next = offset + Buffer.byteLength(text)
    return { text: offset === 0 ? text.replace(/^\uFEFF/, "") : text, size: stats.size, ...(hasMore && { next }) }
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === "ERR_ENCODING_INVALID_ENCODED_DATA" ? notText(offset) : error
  } finally {
    await file.close()
  }
}

export interface Entry {
  readonly name: string
  readonly type: "file" | "folder" | "link" | "other"
}

/** The first entries by name, holding no more than twice as many. */
export const list = async (
  path: string,
  wants: (name: string) => boolean,
  most: number,
  signal: AbortSignal
): Promise<ReadonlyArray<Entry>> => {
  let entries: Array<Entry> = []
  const first = () => entries.sort((a, b) => (a.name < b.name ? -1 : 1)).slice(0, most)
  for await (const entry of await Fs.opendir(path, { bufferSize: 256 })) {
    signal.throwIfAborted()
    if (!wants(entry.name)) continue
    const type = entry.isFile() ? "file" : entry.isDirectory() ? "folder" : entry.isSymbolicLink() ? "link" : "other"
    if (entries.push({ name: entry.name, type }) === 2 * most) entries = first()
  }
  return first()
}

/** Replaces the file in one step: a failure leaves the old one whole, and a hard link's other names are untouched. */
export const write = async (path: string, text: string): Promise<{ readonly created: boolean }> => {
  const old = await Fs.lstat(path).catch(() => undefined)
  if (old && !old.isFile()) throw notAFile()
  if (old) await Fs.access(path, Fs.constants.W_OK)
  await Fs.mkdir(Path.dirname(path), { recursive: true })
  const draft = Path.join(Path.dirname(path), `.${crypto.randomUUID()}.tmp`)
  try {
    await Fs.writeFile(draft, text, { flag: "wx", flush: true, mode: old ? 0o600 : 0o666 })
    if (old) await Fs.chmod(draft, old.mode & 0o777)
    await Fs.rename(draft, path)
  } finally {
    await Fs.rm(draft, { force: true })
  }
  return { created: !old }
}
