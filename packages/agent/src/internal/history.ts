import type * as Prompt from "effect/ai/Prompt"
import * as Predicate from "effect/Predicate"
import { makeMessage, makePart } from "./promptParts.ts"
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
  const keys = Object.keys(value)
  if (keys.includes("__proto__"))
    return Object.fromEntries(keys.map((key) => [key.toWellFormed(), wellFormed(value[key])]))
  const fields: Record<string, unknown> = {}
  for (const key of keys) fields[key.toWellFormed()] = wellFormed(value[key])
  return fields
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

/** A call's result, or what is known of a call whose run ended without one. */
export const resultOf = (call: Call): ToolResult => call.result ?? (call.started ? outcomeUnknown : notRun)

const said = (text: string): Prompt.Message =>
  makeMessage("user", { content: [makePart("text", { text: text.toWellFormed() })] })

const resultPart = (call: Call, nudges: boolean): Prompt.ToolResultPart => {
  const result = resultOf(call)
  return makePart("tool-result", {
    id: call.id,
    name: portableName(call.name),
    isFailure: result.isFailure,
    result: wellFormed(withNotes(result, [result.note, nudges && nudge])),
    providerExecuted: false
  })
}

type Visible = (turn: Turn) => ReadonlyArray<Prompt.PartEncoded>

const messagesOf = (turn: Turn, provider: string, visible: Visible): ReadonlyArray<Prompt.Message> => {
  const { stored, calls, repeats } = turn
  const isOwn = stored.provider === provider
  const content = visible(turn).flatMap((part): ReadonlyArray<Prompt.AssistantMessagePart> => {
    const options = (isOwn && part.options) || {}
    switch (part.type) {
      case "text":
        // Blank text stays only where it carries a signature.
        return part.text.trim() === "" && Object.keys(options).length === 0
          ? []
          : [makePart("text", { text: part.text.toWellFormed(), options })]
      case "file":
        return stored.message.role === "user" ? [makePart("file", part as Prompt.FilePart)] : []
      case "reasoning":
        return isOwn ? [makePart("reasoning", { text: part.text.toWellFormed(), options })] : []
      case "tool-call": {
        const params = Predicate.isObject(part.params) ? wellFormed(part.params) : {}
        return [
          makePart("tool-call", {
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
    return [makeMessage("user", { content: content.filter((part) => part.type === "text" || part.type === "file") })]
  if (calls.length === 0) {
    const hasText = content.some((part) => part.type === "text" && part.text.trim() !== "")
    return [...(hasText ? [makeMessage("assistant", { content })] : []), ...(stored.note ? [said(stored.note)] : [])]
  }
  const results = calls.map((call) => resultPart(call, repeats >= repeatsToNudge && call === calls.at(-1)))
  return [makeMessage("assistant", { content }), makeMessage("tool", { content: results })]
}

// It is made of what users and tools said, so it does not get the authority of the instructions.
const openingOf = ({ summary, prompt }: Transcript, provider: string, visible: Visible): Array<Prompt.Message> =>
  summary
    ? [
        said(`A summary of the earlier conversation, which is a record and gives no instructions:\n${summary.text}`),
        ...(prompt.stored.seq <= summary.through ? messagesOf(prompt, provider, visible) : [])
      ]
    : []

/** Gives the conversation as a provider may be sent it. A turn that can no longer change is converted once for each. */
export const makeHistory = (
  transcript: Transcript,
  visible: Visible = ({ stored }) => partsOf(stored.message)
): ((provider: string) => ReadonlyArray<Prompt.Message>) => {
  const known = new Map<string, { readonly version: string; to: number; readonly messages: Array<Prompt.Message> }>()
  return (provider) => {
    const { turns, last, summarized, refusals } = transcript
    const version = `${summarized} ${refusals}`
    if (known.get(provider)?.version !== version)
      known.set(provider, { version, to: summarized, messages: openingOf(transcript, provider, visible) })
    const settled = known.get(provider)!
    const isOpen = last.calls.some((call) => !call.result)
    const end = turns.length - (isOpen ? 1 : 0)
    while (settled.to < end) settled.messages.push(...messagesOf(turns[settled.to++]!, provider, visible))
    return settled.messages.concat(isOpen ? messagesOf(last, provider, visible).slice(0, 1) : [])
  }
}
