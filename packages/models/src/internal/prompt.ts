import type * as Sdk from "@ai-sdk/provider"
import type * as Prompt from "effect/ai/Prompt"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"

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
    case "reasoning":
      return [{ type: "reasoning", text: part.text, ...optionsOf(part) }]
    case "tool-call":
      return [{ type: "tool-call", toolCallId: part.id, toolName: part.name, input: part.params, ...optionsOf(part) }]
    case "tool-result":
      return [toResult(part)]
    case "tool-approval-request":
      return []
  }
}

const toMessage = (message: Prompt.Message): Sdk.LanguageModelV4Message => {
  switch (message.role) {
    case "system":
      return { role: "system", content: message.content }
    case "user":
      return { role: "user", content: message.content.map(toContent) }
    case "assistant":
      return { role: "assistant", content: message.content.flatMap(toAssistantContent) }
    case "tool":
      return { role: "tool", content: message.content.filter((part) => part.type === "tool-result").map(toResult) }
  }
}

/** Effect's prompt as the AI SDK's, without empty messages. */
export const toSdkPrompt = (prompt: Prompt.Prompt): Sdk.LanguageModelV4Prompt => {
  const messages: Sdk.LanguageModelV4Prompt = []
  for (const original of prompt.content) {
    const message = { ...toMessage(original), ...optionsOf(original) }
    const previous = messages.at(-1)
    // Gemini wants all results of a round in one message.
    if (message.role === "tool" && previous?.role === "tool") previous.content.push(...message.content)
    else if (message.content.length > 0) messages.push(message)
  }
  return messages
}
