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

/** Each step sends the tools and messages of the step before, so each of them is counted once. */
const sumOf = <A extends object>(count: (one: A) => number): ((all: ReadonlyArray<A>) => number) => {
  const known = new WeakMap<A, number>()
  return (all) => all.reduce((sum, one) => sum + (known.get(one) ?? known.set(one, count(one)).get(one)!), 0)
}

const toolTokens = sumOf(({ name, description, inputSchema }: ModelRequest["tools"][number]) =>
  textTokens(name + description + JSON.stringify(inputSchema))
)

const messageTokens = sumOf(({ content }: Prompt.Message) =>
  typeof content === "string"
    ? framing.message + textTokens(content)
    : content.reduce((sum, part) => sum + partTokens(part), framing.message)
)

export const inputTokens = ({ prompt, tools }: ModelRequest): number =>
  (tools.length > 0 ? framing.tools : 0) + toolTokens(tools) + messageTokens(prompt.content)
