import type * as Sdk from "@ai-sdk/provider"
import { from } from "./origin.ts"

// Open models write their reasoning at the start of their text, between tags, unless their server takes it out.

type Part = Sdk.LanguageModelV4StreamPart

const [opening, closing] = ["<think>", "</think>"]
const id = "think-tags"

/** White space around a tag is held back, up to this length: a model can get stuck writing nothing else. */
const mostHeld = 1000

/** Whether a tag that was never closed is the first word of a sentence, which the model ended of its own accord. */
const isMention = (rest: string, isCutOff: boolean): boolean => !isCutOff && rest.startsWith(" ")

/** A whole reply's content, with such reasoning as a part of its own. */
export const splitContent = (
  content: ReadonlyArray<Sdk.LanguageModelV4Content>,
  { unified }: Sdk.LanguageModelV4FinishReason
): ReadonlyArray<Sdk.LanguageModelV4Content> => {
  const first = content.find((part) => part.type === "text")
  const [, open, thought = "", close, text = ""] =
    /^(\s*<think>)(.*?)(?:(<\/think>\s*)(.*))?$/s.exec(first?.text ?? "") ?? []
  if (!open || (!close && isMention(thought, unified !== "stop"))) return content
  return content.flatMap((part) =>
    part === first
      ? [
          { type: "reasoning", text: thought, ...from({ field: "content", open, close: close ?? closing }) },
          { ...first, text }
        ]
      : part
  )
}

/** How many characters at the end of the text may be the start of the closing tag. */
const overlap = (text: string): number => {
  const end = text.slice(-closing.length)
  const at = end.lastIndexOf("<")
  return at >= 0 && closing.startsWith(end.slice(at)) ? end.length - at : 0
}

/** Does the same to one stream, part by part. A tag may arrive in pieces, so what could be one is held back. */
export const makeSplitter = (): ((part: Part) => ReadonlyArray<Part>) => {
  let state: "before" | "inside" | "after" | "answer" = "before"
  /** The text's start, which waits so that the reasoning comes before it. */
  let start: Extract<Part, { type: "text-start" }> | undefined
  let [held, open, thought] = ["", "", ""]

  const answer = (delta: string): Array<Part> => {
    state = "answer"
    return start ? [start, ...(delta ? [{ type: "text-delta" as const, id: start.id, delta }] : [])] : []
  }
  const think = (delta: string): Array<Part> => {
    thought += delta
    return delta ? [{ type: "reasoning-delta", id, delta }] : []
  }
  const endThought = (close: string): Part => ({
    type: "reasoning-end",
    id,
    ...from({ field: "content", open, close })
  })

  const advance = (): Array<Part> => {
    if (state === "before") {
      const text = held.trimStart()
      if (!text.startsWith(opening)) return opening.startsWith(text) && held.length < mostHeld ? [] : answer(held)
      open = held.slice(0, held.length - text.length + opening.length)
      held = text.slice(opening.length)
      state = "inside"
      return [{ type: "reasoning-start", id }, ...advance()]
    }
    if (state === "inside") {
      const at = held.indexOf(closing)
      const end = at < 0 ? held.length - overlap(held) : at
      const parts = think(held.slice(0, end))
      held = held.slice(end)
      if (at < 0) return parts
      state = "after"
      return [...parts, ...advance()]
    }
    const text = held.slice(closing.length).trimStart()
    return text || held.length >= mostHeld
      ? [endThought(held.slice(0, held.length - text.length)), ...answer(text)]
      : []
  }

  const settle = (isCutOff: boolean): Array<Part> => {
    if (state === "before") return answer(held)
    if (state === "after") return [endThought(held), ...answer("")]
    const rest = think(held)
    return isMention(thought, isCutOff)
      ? [...rest, { type: "reasoning-end", id, ...from({ field: "none" }) }, ...answer(open + thought)]
      : [...rest, endThought(closing), ...answer("")]
  }

  /** The text's end, while it is not known why the reply ended. */
  let end: Part | undefined

  return (part) => {
    if (state === "answer") return [part]
    if (part.type === "finish") return [...settle(part.finishReason.unified !== "stop"), ...(end ? [end] : []), part]
    if (part.type === "text-start" && start === undefined) {
      start = part
      return []
    }
    if (part.type === "text-delta" && part.id === start?.id && end === undefined) {
      held += part.delta
      // A signature may ride on any piece of the text.
      if (part.providerMetadata) start = { ...start, providerMetadata: part.providerMetadata }
      return advance()
    }
    if (part.type === "text-end" && state === "inside") {
      end = part
      return []
    }
    const follows = start && (part.type.startsWith("text-") || part.type.startsWith("tool-"))
    return follows ? [...settle(true), ...(end ? [end] : []), part] : [part]
  }
}
