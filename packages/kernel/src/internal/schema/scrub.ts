import * as Cause from "effect/Cause"
import { copyItem } from "../dispatch/bulk.ts"
import { isPlain } from "./plain.ts"
import { masked } from "./secrets.ts"

// An app's own check, error or database may quote an argument. This takes the secrets out of what they say.

const spellingsOf = (secret: string): ReadonlyArray<string> => {
  const text = secret.trim().toWellFormed()
  return [text, text.toLowerCase(), text.toUpperCase(), JSON.stringify(text).slice(1, -1), encodeURIComponent(text)]
}

const isWordAt = (text: string, at: number) => /[\p{L}\p{N}]/u.test(text[at] ?? "")

const scrubText = (text: string, spellings: ReadonlySet<string>): string => {
  const covered = new Uint8Array(text.length)
  for (const secret of spellings) {
    for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + secret.length)) {
      // To blank a letter or two out of every word would give them away.
      const isPartOfWord = secret.length < 4 && (isWordAt(text, at - 1) || isWordAt(text, at + secret.length))
      if (!isPartOfWord) covered.fill(1, at, at + secret.length)
    }
  }
  if (!covered.includes(1)) return text
  return Array.from(covered, (isCovered, at) => (!isCovered ? text[at] : covered[at - 1] ? "" : masked)).join("")
}

/** What callers tell errors and issues apart by. */
const kept: ReadonlyArray<PropertyKey> = ["_tag", "name", "code", "path", "status"]

/** The same cause, with a copy of its own class in place of each error that quotes a secret. */
export const scrubCause = <E>(cause: Cause.Cause<E>, secrets: ReadonlyArray<string>): Cause.Cause<E> => {
  const spellings = new Set(secrets.flatMap(spellingsOf).filter(Boolean))
  if (spellings.size === 0) return cause
  const copies = new Map<object, unknown>()

  const scrub = (value: unknown): unknown => {
    if (typeof value === "string") return scrubText(value, spellings)
    if (typeof value === "number" || typeof value === "bigint") return spellings.has(String(value)) ? masked : value
    // Effect's own synchronous functions throw an error that holds one.
    if (Cause.isCause(value)) return scrubReasons(value)
    if (!(value instanceof Error || Array.isArray(value) || isPlain(value))) return value
    if (copies.has(value)) return copies.get(value)
    const copy: object = Array.isArray(value) ? [] : Object.create(Object.getPrototypeOf(value))
    copies.set(value, copy)
    let isChanged = false
    const inherited = value instanceof Error ? ["name", "message", "stack"] : []
    for (const key of new Set([...Reflect.ownKeys(value), ...inherited])) {
      if (key === "length" && Array.isArray(value)) continue
      const before: unknown = Reflect.get(value, key)
      const after = "message" in value && kept.includes(key) ? before : scrub(before)
      isChanged ||= !Object.is(before, after)
      const enumerable = Object.prototype.propertyIsEnumerable.call(value, key)
      Object.defineProperty(copy, key, { value: after, enumerable, writable: true, configurable: true })
    }
    if (isChanged) copyItem(value, copy)
    else copies.set(value, value)
    return copies.get(value)
  }

  const scrubReasons = <F>(given: Cause.Cause<F>): Cause.Cause<F> => {
    const reasons = given.reasons.map((reason) => {
      if (Cause.isInterruptReason(reason)) return reason
      const before = Cause.isFailReason(reason) ? reason.error : reason.defect
      const after = scrub(before)
      if (after === before) return reason
      return Cause.isFailReason(reason) ? Cause.makeFailReason(after as F) : Cause.makeDieReason(after)
    })
    return reasons.every((reason, at) => reason === given.reasons[at]) ? given : Cause.fromReasons(reasons)
  }

  return scrubReasons(cause)
}
