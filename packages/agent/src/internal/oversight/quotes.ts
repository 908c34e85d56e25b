import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"
import { masked } from "#kernel"
import { leavesOf, shortestQuoted } from "../approval/secrets.ts"

/** Masks some values wherever they are repeated. */
export interface Unquote {
  readonly text: (text: string) => string
  readonly json: (json: Schema.Json) => Schema.Json
}

/** A word, or a number with its separators. */
const word = /\p{N}+(?:[.,]\p{N}+)+|[\p{L}\p{N}]+/gu

export const unquoting = (values: ReadonlyArray<Schema.Json>): Unquote => {
  const leaves = values.flatMap(leavesOf).filter((leaf) => Predicate.isNumber(leaf) || Predicate.isString(leaf))
  const texts = leaves.map(String).filter((text) => text.trim() !== "")
  // A value may also be quoted as JSON, with its escapes.
  const all = new Set(texts.flatMap((text) => [text, JSON.stringify(text).slice(1, -1)]))
  const longestFirst = [...all].filter(({ length }) => length >= shortestQuoted).sort((a, b) => b.length - a.length)
  const numbers = new Set(leaves.filter(Predicate.isNumber))
  const isQuote = (found: string) => all.has(found) || numbers.has(Number(found.replaceAll(",", "")))

  const text = (said: string) =>
    all.has(said)
      ? masked
      : longestFirst
          .reduce((left, value) => left.replaceAll(value, masked), said)
          .replace(word, (found) => (isQuote(found) ? masked : found))

  const json = (value: Schema.Json): Schema.Json => {
    if (Predicate.isString(value)) return text(value)
    if (Predicate.isNumber(value)) return all.has(String(value)) ? masked : value
    if (Array.isArray(value)) return value.map(json)
    return Predicate.isObject(value) ? Record.map(value as Schema.JsonObject, json) : value
  }

  return { text, json }
}
