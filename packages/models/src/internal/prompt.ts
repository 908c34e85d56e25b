import type * as Sdk from "@ai-sdk/provider"
import type * as Prompt from "effect/ai/Prompt"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { originOf } from "./origin.ts"
import { toPlainReasoning } from "./reasoningFields.ts"

const optionsOf = ({ options }: { readonly options: Prompt.ProviderOptions }) => ({
  providerOptions: Record.filter(options, Predicate.isObject) as Sdk.SharedV4ProviderOptions
})

/** A string may be base64, a data URL or a link. */
const toFileData = (data: Prompt.FilePart["data"]): Sdk.SharedV4FileData => {
  if (data instanceof Uint8Array) return { type: "data", data }
  const text = String(data).replace(/^data:[^,]*;base64,/, "")
  return URL.canParse(text) ? { type: "url", url: new URL(text) } : { type: "data", data: text }
}

const toContent = (
  part: Prompt.TextPart | Prompt.FilePart
): Sdk.LanguageModelV4TextPart | Sdk.LanguageModelV4FilePart =>
  part.type === "text"
    ? { type: "text", text: part.text, ...optionsOf(part) }
    : {
        type: "file",
        mediaType: part.mediaType,
        data: toFileData(part.data),
        ...(part.fileName !== undefined && { filename: part.fileName }),
        ...optionsOf(part)
      }

const toResult = (part: Prompt.ToolResultPart): Sdk.LanguageModelV4ToolResultPart => ({
  type: "tool-result",
  toolCallId: part.id,
  toolName: part.name,
  output:
    part.modelOutput === undefined || part.isFailure
      ? { type: part.isFailure ? "error-json" : "json", value: (part.result ?? null) as Sdk.JSONValue }
      : { type: "content", value: part.modelOutput.map(toContent) },
  ...optionsOf(part)
})

type AssistantContent = Extract<Sdk.LanguageModelV4Message, { role: "assistant" }>["content"]

const toAssistantContent = (part: Prompt.AssistantMessagePart): AssistantContent => {
  switch (part.type) {
    case "text":
      // Anthropic refuses blank text, and Gemini sends some just to carry a signature.
      return part.text.trim() === "" && Record.isEmptyReadonlyRecord(part.options) ? [] : [toContent(part)]
    case "file":
      return [toContent(part)]
    case "reasoning": {
      const origin = originOf(part.options)
      if (origin === undefined) return [{ type: "reasoning", text: part.text, ...optionsOf(part) }]
      if (origin.field === "reasoning_text") return [toPlainReasoning(origin.itemId, part.text)]
      return origin.field === "content" ? [{ type: "text", text: origin.open + part.text + origin.close }] : []
    }
    case "tool-call":
      return [{ type: "tool-call", toolCallId: part.id, toolName: part.name, input: part.params, ...optionsOf(part) }]
    case "tool-result":
      return [toResult(part)]
    case "tool-approval-request":
      return []
  }
}

/** The reasoning that a Chat Completions server gave in a field for which its SDK has no part. */
const reasoningFieldsOf = ({ content }: Prompt.AssistantMessage): Sdk.JSONObject => {
  const thoughts = content.filter((part) => part.type === "reasoning")
  const reasoning = thoughts.map((part) => (originOf(part.options)?.field === "reasoning" ? part.text : "")).join("")
  const details = thoughts
    .map((part) => originOf(part.options))
    .flatMap((origin) => (origin?.field === "reasoning_details" ? origin.details : []))
  return { ...(reasoning && { reasoning }), ...(details.length > 0 && { reasoning_details: details as Sdk.JSONArray }) }
}

const toMessage = (message: Prompt.Message): Sdk.LanguageModelV4Message => {
  switch (message.role) {
    case "system":
      return { role: "system", content: message.content, ...optionsOf(message) }
    case "user":
      return { role: "user", content: message.content.map(toContent), ...optionsOf(message) }
    case "assistant": {
      const { providerOptions: own } = optionsOf(message)
      const providerOptions = {
        ...own,
        openaiCompatible: { ...reasoningFieldsOf(message), ...own["openaiCompatible"] }
      }
      return { role: "assistant", content: message.content.flatMap(toAssistantContent), providerOptions }
    }
    case "tool":
      return {
        role: "tool",
        content: message.content.filter((part) => part.type === "tool-result").map(toResult),
        ...optionsOf(message)
      }
  }
}

type UserMessage = Extract<Sdk.LanguageModelV4Message, { role: "user" }>

const isPlainText = (part: UserMessage["content"][number] | undefined): part is Sdk.LanguageModelV4TextPart =>
  part?.type === "text" && Record.isEmptyRecord(part.providerOptions ?? {})

/** Texts that meet become one, since many chat templates take a string and no list. */
const append = (message: UserMessage, { content: [first, ...rest], providerOptions }: UserMessage): void => {
  const last = message.content.at(-1)
  if (isPlainText(last) && isPlainText(first)) last.text += `\n\n${first.text}`
  else if (first) message.content.push(first)
  message.content.push(...rest)
  message.providerOptions = { ...message.providerOptions, ...providerOptions }
}

/**
 * Effect's prompt as the AI SDK's, without empty messages. Strict chat templates want user and assistant in turn, which
 * a summary, a list of notes or a run that ended without an answer would break.
 */
export const toSdkPrompt = (prompt: Prompt.Prompt): Sdk.LanguageModelV4Prompt => {
  const messages: Sdk.LanguageModelV4Prompt = []
  for (const message of prompt.content.map(toMessage)) {
    if (message.content.length === 0) continue
    const previous = messages.at(-1)
    // Gemini wants all results of a round in one message.
    if (message.role === "tool" && previous?.role === "tool") previous.content.push(...message.content)
    else if (message.role === "user" && previous?.role === "user") append(previous, message)
    else if (message.role === "user" && previous?.role === "tool")
      messages.push({ role: "assistant", content: [{ type: "text", text: "[No answer was given.]" }] }, message)
    else messages.push(message)
  }
  return messages
}
