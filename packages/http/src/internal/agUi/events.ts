import type { Event, Interrupt, Message, ToolCall } from "effect/ai/AgUiSchema"
import type { Run, RunEvent } from "effect-spec-agents/agent"
import { noResult } from "../thread/runs.ts"
import { staffPrefix, type StaffReply } from "../thread/staff.ts"
import type { Input, Posted } from "./input.ts"

interface Draft {
  readonly id: string
  readonly role: "assistant" | "reasoning"
  content: string
  toolCalls?: Array<ToolCall>
}

/**
 * Turns a run's events into AG-UI's. AG-UI can take a message back only with a snapshot of all the others, so this
 * keeps a copy of what the client holds. A message's id names the event that began it, and is the same on a replay.
 */
export class Translation {
  #runId = ""
  #messages: Array<Posted>
  /** The messages of the step under way. */
  #step: { index?: number; assistant?: Draft; reasoning?: Draft } = {}
  #open: Draft | undefined
  readonly #answered = new Set<string>()

  constructor(posted: ReadonlyArray<Posted>) {
    this.#messages = [...posted]
  }

  /** Turns to a run, and takes back what the client has of its events after this one, which are about to be sent again. */
  rewind(runId: string, after: number): ReadonlyArray<Event> {
    this.#runId = runId
    this.#step = {}
    this.#answered.clear()
    const prefix = `${runId}:`
    const isResent = ({ id }: Posted) => id.startsWith(prefix) && Number(id.slice(prefix.length)) > after
    // What staff said after those goes with them, to stay after them.
    const first = this.#messages.findIndex(isResent)
    const later = new Set(first < 0 ? [] : this.#messages.slice(first))
    return this.#drop(
      (message) => later.has(message) && (isResent(message) || message.id.startsWith(staffPrefix(runId)))
    )
  }

  /** Sends those of these replies that the client lacks. */
  byStaff(replies: ReadonlyArray<StaffReply>): ReadonlyArray<Event> {
    const held = new Set(this.#messages.map(({ id }) => id))
    return replies
      .filter(({ id }) => !held.has(id))
      .flatMap(({ id: messageId, author: name, text }): ReadonlyArray<Event> => {
        const message = { id: messageId, role: "assistant", name, content: text }
        this.#messages.push(message)
        return [
          { type: "TEXT_MESSAGE_START", messageId, role: "assistant", name },
          { type: "TEXT_MESSAGE_CONTENT", messageId, delta: text },
          { type: "TEXT_MESSAGE_END", messageId }
        ]
      })
  }

  next(event: RunEvent): ReadonlyArray<Event> {
    const id = `${this.#runId}:${event.id}`
    switch (event.type) {
      case "text_delta":
      case "reasoning_delta": {
        const { step, delta } = event
        if (this.#step.index !== step) this.#step = { index: step }
        const draft = this.#draft(event.type === "text_delta" ? "assistant" : "reasoning", id)
        draft.content += delta
        const type = draft.role === "assistant" ? "TEXT_MESSAGE_CONTENT" : "REASONING_MESSAGE_CONTENT"
        return [...this.#enter(draft), { type, messageId: draft.id, delta }]
      }
      case "step_discarded": {
        if (this.#step.index !== event.step) return []
        const { assistant, reasoning } = this.#step
        const events = [...this.close(), ...this.#drop((message) => message === assistant || message === reasoning)]
        const blank = reasoning && this.#messages.find(({ id }) => id === reasoning.id)
        this.#step = { index: event.step, ...(blank && { reasoning: blank as Draft }) }
        return events
      }
      case "tool_call": {
        const [toolCallId, delta] = [event.callId, JSON.stringify(event.arguments)]
        const parent = this.#draft("assistant", id)
        parent.toolCalls ??= []
        parent.toolCalls.push({ id: toolCallId, type: "function", function: { name: event.tool, arguments: delta } })
        return [
          ...this.close(),
          { type: "TOOL_CALL_START", toolCallId, toolCallName: event.tool, parentMessageId: parent.id },
          { type: "TOOL_CALL_ARGS", toolCallId, delta },
          { type: "TOOL_CALL_END", toolCallId }
        ]
      }
      case "tool_result":
        return [this.#result(id, event.callId, event.result, event.isFailure)]
      case "progress":
        return [{ type: "CUSTOM", name: "progress", value: { ...event.report, toolCallId: event.callId } }]
      case "run_started":
      case "model_span":
      case "model_retry":
      case "model_fallback":
      case "compacted":
      case "tool_span":
      case "approval_requested":
      case "run_finished":
        return []
    }
  }

  /** Ends the message that is being streamed. */
  close(): ReadonlyArray<Event> {
    if (!this.#open) return []
    const { id: messageId, role } = this.#open
    this.#open = undefined
    if (role === "assistant") return [{ type: "TEXT_MESSAGE_END", messageId }]
    return [
      { type: "REASONING_MESSAGE_END", messageId },
      { type: "REASONING_END", messageId }
    ]
  }

  /** Answers those of these calls that the run, which is over, gave no result. */
  abandon(callIds: ReadonlySet<string>): ReadonlyArray<Event> {
    return [...callIds]
      .filter((callId) => !this.#answered.has(callId))
      .map((callId) => this.#result(`${this.#runId}:no-result:${callId}`, callId, noResult, true))
  }

  #result(id: string, toolCallId: string, value: unknown, isFailure: boolean): Event {
    const content = JSON.stringify(value)
    const result = { role: "tool" as const, toolCallId, content, ...(isFailure && { metadata: { isFailure } }) }
    this.#step = {}
    this.#answered.add(toolCallId)
    this.#messages.push({ id, ...result })
    return { type: "TOOL_CALL_RESULT", messageId: id, ...result }
  }

  #draft(role: Draft["role"], id: string): Draft {
    if (!this.#step[role]) this.#messages.push((this.#step[role] = { id, role, content: "" }))
    return this.#step[role]
  }

  #enter(draft: Draft): ReadonlyArray<Event> {
    if (this.#open === draft) return []
    const [closing, messageId] = [this.close(), draft.id]
    this.#open = draft
    if (draft.role === "assistant") return [...closing, { type: "TEXT_MESSAGE_START", messageId, role: "assistant" }]
    return [
      ...closing,
      { type: "REASONING_START", messageId },
      { type: "REASONING_MESSAGE_START", messageId, role: "reasoning" }
    ]
  }

  #drop(isDropped: (message: Posted) => boolean): ReadonlyArray<Event> {
    if (!this.#messages.some(isDropped)) return []
    // A client keeps all its reasoning if a snapshot has none. So one is emptied instead, for the next attempt to fill.
    const reasoning = this.#messages.filter(({ role }) => role === "reasoning")
    const emptied = reasoning.every(isDropped) ? reasoning[0] : undefined
    this.#messages = this.#messages.flatMap((message) =>
      message === emptied ? [{ ...message, content: "" }] : isDropped(message) ? [] : [message]
    )
    // A copy, since the drafts go on growing before the event is written.
    const messages = this.#messages.map((message) => ({ ...message })) as Array<Message>
    return [{ type: "MESSAGES_SNAPSHOT", messages }]
  }
}

const cutShort: Partial<Record<Run["status"], string>> = {
  step_limit: "The agent reached its limit of steps. Run it again to go on.",
  truncated: "The reply was cut off at the model's limit of tokens."
}

/** The last event, for a run that has ended or paused. An answer that was cut short never passes for a success. */
export const ending = ({ threadId, runId }: Input, run: Run, interrupts: ReadonlyArray<Interrupt>): Event => {
  if (run.error) return { type: "RUN_ERROR", ...run.error }
  const message = cutShort[run.status]
  if (message) return { type: "RUN_ERROR", code: run.status, message }
  const [first, ...rest] = interrupts
  const outcome = first
    ? ({ type: "interrupt", interrupts: [first, ...rest] } as const)
    : ({ type: run.status === "cancelled" ? "cancelled" : "success" } as const)
  return { type: "RUN_FINISHED", threadId, runId, outcome, result: run }
}
