import * as Prompt from "effect/ai/Prompt"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import type { ModelPart } from "../Capability.ts"
import type { Transcript } from "./transcript.ts"

const portableId = /^[A-Za-z0-9_-]{1,40}$/
const deepest = 64

const isStorable = (value: unknown, depth: number): boolean =>
  typeof value === "object" && value !== null
    ? depth < deepest && Object.values(value).every((item) => isStorable(item, depth + 1))
    : typeof value !== "number" || Number.isFinite(value)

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
  parts: ReadonlyArray<ModelPart>,
  transcript: Transcript,
  keepsCalls: boolean
): Prompt.AssistantMessageEncoded | undefined => {
  const taken = new Set<string>()
  const idFor = (given: string) => {
    const isFit = portableId.test(given) && !taken.has(given) && !transcript.hasCall(given)
    const id = isFit ? given : `call_${crypto.randomUUID().replaceAll("-", "")}`
    taken.add(id)
    return id
  }
  const said = parts.filter(({ type }) => type !== "finish")
  const reply = Prompt.fromResponseParts(said).content.find((message) => message.role === "assistant")
  const content = (reply?.content ?? []).flatMap((part): ReadonlyArray<Prompt.AssistantMessagePartEncoded> => {
    const options = Object.keys(part.options).length > 0 && { options: part.options }
    if (part.type === "text" || part.type === "reasoning") return [{ type: part.type, text: part.text, ...options }]
    if (part.type !== "tool-call" || part.providerExecuted || !keepsCalls) return []
    return [{ type: "tool-call", id: idFor(part.id), name: part.name, params: paramsOf(part.params), ...options }]
  })
  return content.length === 0 ? undefined : { role: "assistant", content }
}
