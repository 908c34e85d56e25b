import type { PendingApproval, Run, RunEvent } from "effect-spec-agents/agent"
import type { Json, Message } from "../api/wire.ts"

export interface Call {
  readonly type: "call"
  readonly id: string
  readonly tool: string
  readonly arguments: Json
  readonly approvals?: ReadonlyArray<PendingApproval>
  readonly outcome?: { readonly result: Json; readonly isFailure: boolean; readonly isPlanned?: boolean }
}

export type Part = Call | { readonly type: "text" | "reasoning"; readonly text: string; readonly step?: number }

/** A reply by staff, or the conversation's change of hands. */
export type Interjection = Pick<Message, "seq" | "author" | "becomes"> & { readonly text: string }

/** How a run stands. */
export type Ending = Pick<Run, "status" | "error">

/** A prompt and what the agent made of it. */
export interface Turn {
  readonly runId: string
  readonly createdAt: string
  readonly prompt: string
  readonly files: ReadonlyArray<{ readonly id: string; readonly name: string }>
  readonly parts: ReadonlyArray<Part>
  readonly interjections: ReadonlyArray<Interjection>
  readonly run?: Ending | undefined
}

const amend = (parts: Array<Part>, id: string, change: (call: Call) => Partial<Call>) => {
  const at = parts.findLastIndex((part) => part.type === "call" && part.id === id)
  if (at >= 0) parts[at] = { ...(parts[at] as Call), ...change(parts[at] as Call) }
  return at >= 0
}

export const turnsOf = (messages: ReadonlyArray<Message>): ReadonlyArray<Turn> => {
  const turns = new Map<string, Turn & { parts: Array<Part>; interjections: Array<Interjection> }>()
  // A call that waited while the conversation went on may get its result in a later turn.
  const askers = new Map<string, Array<Part>>()
  for (const { runId, role, content, createdAt, ...mark } of messages) {
    const text = content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n")
    if (!turns.has(runId) && role === "user") {
      turns.set(runId, {
        runId,
        createdAt,
        prompt: text,
        files: content.filter((part) => part.type === "attachment"),
        parts: [],
        interjections: []
      })
    }
    if (mark.author !== undefined || mark.becomes) {
      turns.get(runId)?.interjections.push({ ...mark, text })
      continue
    }
    const parts = turns.get(runId)?.parts
    if (!parts || role === "user" || role === "system") continue
    for (const part of content) {
      if (part.type === "tool-call") {
        parts.push({ type: "call", id: part.id, tool: part.name, arguments: part.params })
        askers.set(part.id, parts)
      } else if (part.type === "tool-result") amend(askers.get(part.id) ?? parts, part.id, () => ({ outcome: part }))
      else if (part.type !== "attachment") parts.push(part)
    }
  }
  return [...turns.values()]
}

/** The same parts, from the events of a run that may still be going. */
export const partsOf = (events: ReadonlyArray<RunEvent>): ReadonlyArray<Part> => {
  let parts: Array<Part> = []
  for (const event of events) {
    switch (event.type) {
      case "text_delta":
      case "reasoning_delta": {
        const [type, last] = [event.type === "text_delta" ? "text" : "reasoning", parts.at(-1)] as const
        if (last?.type === type && last.step === event.step)
          parts[parts.length - 1] = { ...last, text: last.text + event.delta }
        else parts.push({ type, text: event.delta, step: event.step })
        break
      }
      case "step_discarded":
        parts = parts.filter((part) => part.type === "call" || part.step !== event.step)
        break
      case "tool_call": {
        const call: Call = { type: "call", id: event.callId, tool: event.tool, arguments: event.arguments }
        if (!amend(parts, call.id, () => call)) parts.push(call)
        break
      }
      case "tool_result":
        amend(parts, event.callId, () => ({ outcome: event }))
        break
      case "approval_requested":
        amend(parts, event.callId, ({ approvals = [] }) => ({
          approvals: approvals.some(({ id }) => id === event.approval.id) ? approvals : [...approvals, event.approval]
        }))
        break
      case "run_started":
      case "model_span":
      case "model_retry":
      case "model_fallback":
      case "compacted":
      case "progress":
      case "tool_span":
      case "run_finished":
        break
      default:
        event satisfies never
    }
  }
  return parts
}
