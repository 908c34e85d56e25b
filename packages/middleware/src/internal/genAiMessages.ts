import type * as Prompt from "effect/ai/Prompt"
import type { Capability } from "effect-spec-agents/agent"
import type { Ending } from "./ending.ts"

// Messages as OpenTelemetry's GenAI conventions spell them. Reasoning and the bytes of files are left out.

const partOf = (part: Prompt.Part | Capability.ModelPart): ReadonlyArray<object> => {
  switch (part.type) {
    case "text":
      return [{ type: "text", content: part.text }]
    case "tool-call":
      return [{ type: "tool_call", id: part.id, name: part.name, arguments: part.params }]
    case "tool-result":
      return [{ type: "tool_call_response", id: part.id, response: part.result }]
    default:
      return []
  }
}

const finishReasons = new Map([
  ["tool-calls", "tool_call"],
  ["content-filter", "content_filter"]
])

/** A reply that did not finish counts as an `error`. */
export const finishReasonOf = ({ kind, outcome }: Ending): string =>
  kind === "finished" ? (finishReasons.get(outcome) ?? outcome) : "error"

export const inputMessages = ({ content: messages }: Prompt.Prompt): string =>
  JSON.stringify(
    messages.map(({ role, content }) => ({
      role,
      parts: typeof content === "string" ? [{ type: "text", content }] : content.flatMap(partOf)
    }))
  )

export const outputMessages = (reply: ReadonlyArray<Capability.ModelPart>, finishReason: string): string => {
  const content = reply.map((part) => (part.type === "text-delta" ? part.delta : "")).join("")
  const parts = [...(content ? [{ type: "text", content }] : []), ...reply.flatMap(partOf)]
  return JSON.stringify([{ role: "assistant", parts, finish_reason: finishReason }])
}
