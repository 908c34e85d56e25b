import type * as Prompt from "effect/ai/Prompt"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import type { ReplyPart } from "./draft.ts"
import type { Transcript } from "../conversation/transcript.ts"

const portableId = /^[A-Za-z0-9_-]{1,40}$/
const deepest = 64

const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

/** Nine letters and digits: every provider takes that, and Mistral nothing else. */
const newCallId = (): string =>
  Array.from(crypto.getRandomValues(new Uint32Array(9)), (number) => alphabet[number % alphabet.length]).join("")

const isStorable = (value: unknown, depth: number): boolean => {
  if (typeof value !== "object" || value === null) return typeof value !== "number" || Number.isFinite(value)
  if (depth >= deepest) return false
  for (const item of Array.isArray(value) ? value : Object.values(value)) if (!isStorable(item, depth + 1)) return false
  return true
}

/** The arguments as an object. Anything that storing would alter stays text, for dispatch to refuse in its own words. */
const paramsOf = (sent: unknown): Schema.Json => {
  const text =
    typeof sent === "string"
      ? sent
      : (JSON.stringify(sent, (_, item) => (typeof item === "object" || isStorable(item, 0) ? item : String(item))) ??
        "")
  const parsed: unknown = Result.getOrUndefined(Result.try(() => JSON.parse(text.trim() || "{}") ?? {}))
  // Some models encode their arguments twice.
  if (typeof parsed === "string") return paramsOf(parsed)
  return Predicate.isObject(parsed) && isStorable(parsed, 0) ? (parsed as Schema.JsonObject) : text
}

/** A reply as it is stored, or nothing if it is empty. Each call gets an id that is its own in the conversation. */
export const toMessage = (
  said: ReadonlyArray<ReplyPart>,
  transcript: Transcript,
  keepsCalls: boolean,
  answeredBefore: ReadonlyArray<string>
): (Prompt.AssistantMessageEncoded & { readonly content: ReadonlyArray<ReplyPart> }) | undefined => {
  const taken = new Set(answeredBefore)
  const content = keepsCalls ? said : said.filter(({ type }) => type !== "tool-call")
  for (const part of content) {
    if (part.type !== "tool-call") continue
    const isFit = portableId.test(part.id) && !taken.has(part.id) && !transcript.hasCall(part.id)
    if (!isFit) part.id = newCallId()
    taken.add(part.id)
    part.params = paramsOf(part.params)
  }
  return content.length === 0 ? undefined : { role: "assistant", content }
}
