import type * as Prompt from "effect/ai/Prompt"
import type { ModelRequest } from "../../Capability.ts"

// Tokens without a tokenizer, on the high side. Words take about a token for every four letters, and are counted at
// one for two. Digits, punctuation and other scripts can take a token for each byte, and are counted so.

/** What providers put around a message, and before a list of tools. */
const framing = { message: 8, tools: 600 }

/** A file's tokens depend on its pixels or pages, which are not read. */
const perFile = { least: 5_000, most: 1_000_000, bytesPerToken: 10 }

const encoder = new TextEncoder()

export const textTokens = (text: string): number => {
  const others = text.replace(/[A-Za-z ]+/g, "")
  return Math.ceil((text.length - others.length) / 2) + encoder.encode(others).length
}

const partTokens = (part: Prompt.Part): number => {
  if (part.type === "text") return textTokens(part.text)
  if (part.type !== "file") return textTokens(JSON.stringify(part))
  const size = part.data instanceof URL ? 0 : part.data.length
  if (part.mediaType.startsWith("image/")) return perFile.least
  const bytesPerToken = part.mediaType.startsWith("text/") ? 1 : perFile.bytesPerToken
  return Math.min(perFile.most, Math.max(perFile.least, Math.ceil(size / bytesPerToken)))
}

export const inputTokens = ({ prompt, tools }: ModelRequest): number => {
  let total = tools.length > 0 ? framing.tools : 0
  for (const { name, description, inputSchema } of tools) {
    total += textTokens(name + description + JSON.stringify(inputSchema))
  }
  for (const { content } of prompt.content) {
    total += framing.message
    if (typeof content === "string") total += textTokens(content)
    else for (const part of content) total += partTokens(part)
  }
  return total
}
