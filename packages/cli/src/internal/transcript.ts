import type { RunEvent } from "effect-spec-agents/agent"

const brief = (value: unknown): string => {
  const text = JSON.stringify(value)
  return text.length > 100 ? `${text.slice(0, 99)}…` : text
}

const lineOf = (event: RunEvent): string | undefined => {
  switch (event.type) {
    case "step_discarded":
      return "retry    The model's reply failed; asking again."
    case "tool_call":
      return `call     ${event.tool} ${brief(event.arguments)}`
    case "progress":
      return event.report.message && `progress ${event.report.message}`
    case "tool_result":
      return event.isFailure ? `refused  ${JSON.stringify(event.result)}` : `result   ${brief(event.result)}`
    case "run_finished":
      if (event.run.status === "truncated") return "cut off  The model's reply reached its token limit."
      return event.run.error && `failed   ${event.run.error.message}`
    case "run_started":
    case "text_delta":
    case "reasoning_delta":
    case "model_span":
    case "model_retry":
    case "model_fallback":
    case "compacted":
    case "tool_span":
    case "approval_requested":
      return undefined
    default:
      event satisfies never
  }
}

/** Turns a run's events, in order, into the text that a person reads. */
export const transcript = (speaker: string): ((event: RunEvent) => string) => {
  let speaking = false
  return (event) => {
    const wasSpeaking = speaking
    speaking = event.type === "text_delta"
    if (event.type === "text_delta") return wasSpeaking ? event.delta : `${speaker}> ${event.delta}`
    const line = lineOf(event)
    return `${wasSpeaking ? "\n" : ""}${line ? `  ${line}\n` : ""}`
  }
}
