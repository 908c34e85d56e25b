import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"

// Whether a text mentions a value. A near miss must not count: `ana@corp.co` is not in `ana@corp.com`.

export const folded = (text: string): string => text.normalize("NFC").toLowerCase().replace(/\s+/g, " ").trim()

const [wordBefore, wordAfter] = [/[\p{L}\p{N}][.@_/+-]?$/u, /^[.@_/+-]?[\p{L}\p{N}]/u]

const standsAlone = (text: string, start: number, end: number): boolean =>
  !wordBefore.test(text.slice(Math.max(0, start - 3), start)) && !wordAfter.test(text.slice(end, end + 3))

const anyAlone = (text: string, pattern: RegExp, isIt: (found: string) => boolean = () => true): boolean =>
  Array.from(text.matchAll(pattern)).some(
    ({ 0: found, index }) => isIt(found) && standsAlone(text, index, index + found.length)
  )

/** People write an account or phone number in groups, and a model may not. */
const isCode = (value: string) => /^(?=.*\d)[\p{L}\p{N} -]{4,64}$/u.test(value)

const numeral = /\d+(?:,\d{3})*(?:\.\d+)?/g

/** Gives the test of a `folded` text for a value, or nothing for a value that no text could be the source of. */
export const mentionOf = (value: Schema.Json): ((text: string) => boolean) | undefined => {
  if (Predicate.isNumber(value))
    return (text) => anyAlone(text, numeral, (found) => Number(found.replaceAll(",", "")) === Math.abs(value))
  // A day is decoded to its first instant.
  const sought = Predicate.isString(value) ? folded(value.replace(/(?<=^\d{4}-\d\d-\d\d)T00:00:00\.000Z$/, "")) : ""
  if (sought === "") return undefined
  if (isCode(sought)) {
    const grouped = new RegExp(Array.from(sought.replace(/[ -]/g, "")).join("[ -]?"), "gu")
    return (text) => anyAlone(text, grouped)
  }
  return (text) => {
    for (let at = text.indexOf(sought); at >= 0; at = text.indexOf(sought, at + 1))
      if (standsAlone(text, at, at + sought.length)) return true
    return false
  }
}
