import { escape } from "effect/RegExp"
import { DeclarationError } from "effect-spec-agents"

/** A string stands for itself, in any letter case. */
export type TextPattern = RegExp | string

/** From the index of a match's first character to the index past its last. */
export type Span = readonly [start: number, end: number]

/** A global copy, whatever flags it came with. */
export const compile = (subject: string, pattern: TextPattern): RegExp => {
  const compiled =
    typeof pattern === "string"
      ? new RegExp(escape(pattern), "giu")
      : new RegExp(pattern, `${pattern.flags.replace(/[gy]/g, "")}g`)
  if ("".search(compiled) === 0)
    throw new DeclarationError(subject, `${compiled} matches the empty text; make it match at least one character.`)
  return compiled
}

/** Replaces what the patterns match in the text as it was given. Matches that overlap are replaced as one. */
export const redactAll = (text: string, patterns: ReadonlyArray<RegExp>, replacement: string): string => {
  const spans = patterns.flatMap((pattern) =>
    Array.from(text.matchAll(pattern), ({ index, 0: match }): Span => [index, index + match.length])
  )
  let [result, at] = ["", 0]
  for (const [start, end] of spans.filter(([start, end]) => start < end).sort(([a], [b]) => a - b)) {
    if (start >= at) result += text.slice(at, start) + replacement
    at = Math.max(at, end)
  }
  return result + text.slice(at)
}
