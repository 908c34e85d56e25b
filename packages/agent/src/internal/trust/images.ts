import * as Response from "effect/ai/Response"
import type { ModelPart } from "../../Capability.ts"

// A browser fetches a reply's images unasked, and so carries out whatever their addresses hold. No two renderers agree
// on what is code, so this parses nothing: it puts a space wherever an image could begin. Most code still means the same.

/** A tag is held back until it is known to have no attribute, but no longer than this. */
const longestTag = 200

/** Makes plain text of the images in a text that comes in pieces. */
export class PlainImages {
  /** Unset at the start, where a reader may see any other text just ahead. */
  #last: string | undefined
  /** How many brackets of an image's text are open. */
  #depth = 0
  #endsImage = false
  #hasImage = false
  /** What has come since a `<`. */
  #tag: string | undefined

  add(piece: string): string {
    let shown = ""
    for (const character of piece) shown += this.#inHtml(this.#inMarkdown(character))
    return shown
  }

  /** What is still held back. Another text could finish it as a tag. */
  end(): string {
    return this.#release(true)
  }

  #inMarkdown(character: string): string {
    const mayOpen = this.#last === undefined && character === "["
    const opens = this.#last === "!" && character === "["
    const namesAddress = (this.#endsImage && character === "(") || (this.#hasImage && this.#last + character === "]:")
    this.#hasImage ||= opens
    if (character === "[" && (opens || this.#depth > 0)) this.#depth++
    this.#endsImage = character === "]" && this.#depth > 0 && --this.#depth === 0
    this.#last = character
    return mayOpen || opens || namesAddress ? ` ${character}` : character
  }

  #inHtml(text: string): string {
    if (text === "<") {
      const held = this.#release(true)
      this.#tag = ""
      return held
    }
    if (this.#tag === undefined) return text
    const tag = (this.#tag += text)
    if (!/^[a-z]/i.test(tag)) return this.#release(false)
    if (text === ">") return this.#release(/^(style|script)\b/i.test(tag))
    return text === "=" || tag.length > longestTag ? this.#release(true) : ""
  }

  #release(isBroken: boolean): string {
    const tag = this.#tag
    this.#tag = undefined
    return tag === undefined ? "" : `<${isBroken ? " " : ""}${tag}`
  }
}

/** An escape of printable ASCII, at any depth of quoting. A quote or a `>` might then end what it does not end. */
const escape = /(?<!\\)\\+u00(?!22|3e|7f)([2-7][\da-f])/gi

/** JSON may spell any part of an image as escapes. They are spelled out only in an answer that then has one. */
const plainJson = (json: string): string => {
  let open = json
  while (open.search(escape) >= 0)
    open = open.replace(escape, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)))
  const filter = new PlainImages()
  const shown = filter.add(open) + filter.end()
  return shown === open ? json : shown
}

type Receive = (part: ModelPart) => void

/** Where a reasoning part keeps its own text, which its provider has signed and wants back. */
export const signedText = "effect-spec-agents"

/** Passes a reply on with its images as plain text. A structured answer is held until it is whole. */
export const withoutImages = (receive: Receive, isStructured: boolean): Receive => {
  const filters = { text: new PlainImages(), reasoning: new PlainImages() }
  /** By kind, the block under way, as it came and as it was passed on. */
  const blocks = new Map<keyof typeof filters, { readonly id: string; given: string; shown: string }>()

  const close = (kind: keyof typeof filters) => {
    const block = blocks.get(kind)
    if (!block) return
    blocks.delete(kind)
    const held = isStructured && kind === "text" ? plainJson(block.given) : ""
    const delta = held + filters[kind].end()
    const metadata = kind === "reasoning" && block.shown + delta !== block.given && { [signedText]: block.given }
    if (delta || metadata)
      receive(Response.makePart(`${kind}-delta`, { id: block.id, delta, ...(metadata && { metadata }) }))
  }

  return (part) => {
    if (part.type === "text-end" || part.type === "finish") close("text")
    if (part.type === "reasoning-end" || part.type === "finish") close("reasoning")
    if (part.type !== "text-delta" && part.type !== "reasoning-delta") return receive(part)
    const kind = part.type === "text-delta" ? "text" : "reasoning"
    if (blocks.get(kind)?.id !== part.id) close(kind)
    const block = blocks.get(kind) ?? { id: part.id, given: "", shown: "" }
    const delta = isStructured && kind === "text" ? "" : filters[kind].add(part.delta)
    blocks.set(kind, { id: part.id, given: block.given + part.delta, shown: block.shown + delta })
    receive({ ...part, delta })
  }
}
