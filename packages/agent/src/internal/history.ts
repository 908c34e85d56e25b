import * as Prompt from "effect/ai/Prompt"
import * as Predicate from "effect/Predicate"
import {
  type Call,
  failure,
  outcomeUnknown,
  partsOf,
  type ToolResult,
  type Transcript,
  type Turn
} from "./transcript.ts"

// The store keeps what happened. This makes of it what every provider accepts.

export const repeatsToNudge = 3

const nudge =
  "You have made this same call several times and got the same result. Do something else, or answer the user."
const notRun = failure("cancelled", "The run ended before this call ran. Nothing was changed.")

const wellFormed = (value: unknown): unknown => {
  if (typeof value === "string") return value.toWellFormed()
  if (Array.isArray(value)) return value.map(wellFormed)
  if (!Predicate.isObject(value)) return value
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key.toWellFormed(), wellFormed(item)]))
}

const portableName = (name: string): string =>
  name
    .replace(/[^A-Za-z0-9_-]/g, "_")
    .replace(/^(?![A-Za-z_])/, "_")
    .slice(0, 64)

// A note rides inside the result, because providers disagree on what may follow one.
const withNotes = ({ value }: ToolResult, notes: ReadonlyArray<string | undefined | false>): unknown => {
  const _note = notes.filter(Boolean).join(" ")
  return _note === "" ? value : Predicate.isObject(value) ? { ...(value as object), _note } : { result: value, _note }
}

const resultPart = (call: Call, nudges: boolean): Prompt.ToolResultPart => {
  const result = call.result ?? (call.started ? outcomeUnknown : notRun)
  return Prompt.makePart("tool-result", {
    id: call.id,
    name: portableName(call.name),
    isFailure: result.isFailure,
    result: wellFormed(withNotes(result, [result.note, nudges && nudge])),
    providerExecuted: false
  })
}

const messagesOf = ({ stored, calls, repeats }: Turn, provider: string): ReadonlyArray<Prompt.Message> => {
  const isOwn = stored.provider === provider
  const content = partsOf(stored.message).flatMap((part): ReadonlyArray<Prompt.AssistantMessagePart> => {
    const options = (isOwn && part.options) || {}
    switch (part.type) {
      case "text":
        // Blank text stays only where it carries a signature.
        return part.text.trim() === "" && Object.keys(options).length === 0
          ? []
          : [Prompt.makePart("text", { text: part.text.toWellFormed(), options })]
      case "file":
        return stored.message.role === "user" ? [Prompt.makePart("file", part)] : []
      case "reasoning":
        return isOwn ? [Prompt.makePart("reasoning", { text: part.text.toWellFormed(), options })] : []
      case "tool-call": {
        const params = Predicate.isObject(part.params) ? wellFormed(part.params) : {}
        return [
          Prompt.makePart("tool-call", {
            id: part.id,
            name: portableName(part.name),
            params,
            providerExecuted: false,
            options
          })
        ]
      }
      default:
        return []
    }
  })
  if (stored.message.role === "user")
    return [
      Prompt.makeMessage("user", { content: content.filter((part) => part.type === "text" || part.type === "file") })
    ]
  if (calls.length === 0) {
    return content.some((part) => part.type === "text" && part.text.trim() !== "")
      ? [Prompt.makeMessage("assistant", { content })]
      : []
  }
  const results = calls.map((call) => resultPart(call, repeats >= repeatsToNudge && call === calls.at(-1)))
  return [Prompt.makeMessage("assistant", { content }), Prompt.makeMessage("tool", { content: results })]
}

/** Gives the conversation as this provider may be sent it. A turn that can no longer change is converted once. */
export const makeHistory = (transcript: Transcript, provider: string): (() => ReadonlyArray<Prompt.Message>) => {
  const settled: Array<Prompt.Message> = []
  let count = 0
  return () => {
    const { turns, last } = transcript
    for (; count < turns.length - 1; count++) settled.push(...messagesOf(turns[count]!, provider))
    const isOpen = last.calls.some((call) => !call.result)
    return settled.concat(messagesOf(last, provider).slice(0, isOpen ? 1 : 2))
  }
}
