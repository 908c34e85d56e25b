import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Struct from "effect/Struct"
import type { CurrentPrincipal } from "effect-spec-agents"
import type { AgentStore, Run, RunEvent, Runs } from "effect-spec-agents/agent"
import type { AtRest } from "../thread/runs.ts"
import { askedIn } from "./asked.ts"
import { Calls } from "./calls.ts"
import type { Chunk, TextKind } from "./protocol.ts"

const lastChunk = ({ status, error }: Run): ReadonlyArray<Chunk> => {
  switch (status) {
    case "completed":
      return [{ type: "finish", finishReason: "stop" }]
    case "awaiting_approval":
      return [{ type: "finish", finishReason: "tool-calls" }]
    case "truncated":
      return [{ type: "finish", finishReason: "length" }]
    case "cancelled":
      return [{ type: "abort" }]
    case "step_limit":
      return [{ type: "error", errorText: "The agent reached its limit of steps." }]
    case "failed":
      return [{ type: "error", errorText: error?.message ?? "The run failed." }]
    case "running":
      return []
  }
}

const mayGoOn: ReadonlyArray<Run["status"]> = ["running", "awaiting_approval", "step_limit"]

/** Turns a run's events into the chunks of one message. */
class Translation {
  readonly calls = new Calls()
  /** The step that is shown last. A call's event names none, and a result means that the next reply is a new step. */
  #step: { index: number | undefined; hasResult: boolean } | undefined
  #open: { readonly kind: TextKind; readonly id: string } | undefined

  next(event: RunEvent | AtRest): ReadonlyArray<Chunk> {
    switch (event.type) {
      case "text_delta":
      case "reasoning_delta": {
        const kind = event.type === "text_delta" ? "text" : "reasoning"
        const chunks: Array<Chunk> = this.#step?.index === event.step ? [] : this.#startStep(event.step)
        if (this.#open?.kind !== kind) {
          chunks.push(...this.#endText(), { type: `${kind}-start`, id: `${event.id}` })
          this.#open = { kind, id: `${event.id}` }
        }
        return [...chunks, { type: `${kind}-delta`, id: this.#open.id, delta: event.delta }]
      }
      case "step_discarded":
        if (this.#step?.index !== event.step) return []
        this.#open = undefined
        return [{ type: "reset-step" }]
      case "tool_call":
        return [
          ...(this.#step?.hasResult === false ? this.#endText() : this.#startStep(undefined)),
          ...this.calls.begin(event.callId, event.tool, event.arguments)
        ]
      case "tool_result":
        if (this.#step) this.#step.hasResult = true
        return this.calls.end(event.callId, event)
      case "approval_requested":
        return this.calls.ask(event.callId, event.approval.id)
      case "progress":
        return [{ type: "data-progress", data: { ...event.report, toolCallId: event.callId }, transient: true }]
      case "at_rest": {
        const { run } = event
        return [
          ...(run.status === "awaiting_approval" ? this.calls.pause() : []),
          ...(mayGoOn.includes(run.status) ? [] : this.calls.abandon()),
          ...this.#endStep(),
          {
            type: "message-metadata",
            messageMetadata: Struct.pick(run, ["runId", "status", "usage", "output", "error"])
          },
          ...lastChunk(run)
        ]
      }
      case "run_started":
      case "model_span":
      case "model_fallback":
      case "compacted":
      case "tool_span":
      case "run_finished":
        return []
    }
  }

  #endText(): Array<Chunk> {
    const open = this.#open
    this.#open = undefined
    return open ? [{ type: `${open.kind}-end`, id: open.id }] : []
  }

  #endStep(): Array<Chunk> {
    return this.#step ? [...this.#endText(), { type: "finish-step" }] : []
  }

  #startStep(index: number | undefined): Array<Chunk> {
    const ended = this.#endStep()
    this.#step = { index, hasResult: false }
    return [...ended, { type: "start-step" }]
  }
}

/** The whole reply of a run, from its first event. */
export const chunksOf = <E, R>(
  runId: string,
  events: Stream.Stream<RunEvent | AtRest, E, R>
): Stream.Stream<Chunk, E | Runs.LookupError, R | AgentStore | CurrentPrincipal> =>
  Stream.suspend(() => {
    const translation = new Translation()
    const { calls } = translation
    // A decision is no event of the run, so the approvals are read wherever one may show.
    const mayShowDecision = ({ type }: RunEvent | AtRest) =>
      type === "approval_requested" || ((type === "tool_result" || type === "at_rest") && calls.areAsking)
    const translate = Effect.fnUntraced(function* (batch: ReadonlyArray<RunEvent | AtRest>) {
      const chunks: Array<Chunk> = []
      let isFresh = false
      for (const event of batch) {
        if (!isFresh && mayShowDecision(event)) {
          chunks.push(...calls.update(yield* askedIn(runId)))
          isFresh = true
        }
        chunks.push(...translation.next(event))
      }
      return chunks
    })
    const start: Chunk = { type: "start", messageId: runId, messageMetadata: { runId, status: "running" } }
    return events.pipe(Stream.chunks, Stream.mapEffect(translate), Stream.flattenIterable, Stream.prepend([start]))
  })
