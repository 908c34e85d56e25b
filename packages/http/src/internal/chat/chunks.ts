import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Struct from "effect/Struct"
import type { CurrentPrincipal } from "effect-spec-agents"
import type { AgentStore, Run, RunEvent, Runs } from "effect-spec-agents/agent"
import { type AtRest, isOver } from "../thread/runs.ts"
import type { StaffReply } from "../thread/staff.ts"
import { askedIn } from "./asked.ts"
import { Calls } from "./calls.ts"
import type { Sequels } from "./outline.ts"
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

/** Turns a run's events into the chunks of its reply. */
class Translation {
  readonly calls = new Calls()
  readonly #runId: string
  readonly #sequels: Sequels
  /** The step that is shown last. A call's event names none, but a reply after a result or a pause is a new step. */
  #step: { index: number | undefined; isOver: boolean; sequel?: string | undefined } | undefined
  #open: { readonly kind: TextKind; readonly id: string } | undefined

  constructor(runId: string, sequels: Sequels) {
    this.#runId = runId
    this.#sequels = sequels
  }

  start(messageId: string): Chunk {
    return { type: "start", messageId, messageMetadata: { runId: this.#runId, status: "running" } }
  }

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
      case "tool_call": {
        const before = this.#step?.isOver === false ? this.#endText() : this.#startStep(undefined)
        this.#step!.sequel ??= this.#sequels.get(event.callId)
        return [...before, ...this.calls.begin(event.callId, event.tool, event.arguments)]
      }
      case "tool_result":
        if (this.#step) this.#step.isOver = true
        return this.calls.end(event.callId, event)
      case "approval_requested":
        if (this.#step) this.#step.isOver = true
        return this.calls.ask(event.callId, event.approval.id)
      case "progress":
        return [{ type: "data-progress", data: { ...event.report, toolCallId: event.callId }, transient: true }]
      case "at_rest": {
        const { run } = event
        return [
          ...(run.status === "awaiting_approval" ? this.calls.pause() : []),
          ...(isOver(run) ? this.calls.abandon() : []),
          ...this.#endStep(),
          {
            type: "message-metadata",
            messageMetadata: Struct.pick(run, ["runId", "status", "usage", "output", "handedOver", "error"])
          },
          ...lastChunk(run)
        ]
      }
      case "run_started":
      case "model_span":
      case "model_retry":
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
    // A call that was withdrawn while the chat went on has its result in another run.
    const ended = [...this.calls.abandon(), ...this.#endStep()]
    const sequel = this.#step?.sequel
    // What is said after the chat has gone on belongs at its end, where it is seen.
    if (sequel !== undefined) {
      ended.push(
        { type: "message-metadata", messageMetadata: { runId: this.#runId, status: "completed" } },
        this.start(sequel)
      )
    }
    this.#step = { index, isOver: false }
    return [...ended, { type: "start-step" }]
  }
}

/** The whole reply of a run, from its first event. */
export const chunksOf = <E, R>(
  runId: string,
  events: Stream.Stream<RunEvent | AtRest, E, R>,
  sequels: Sequels
): Stream.Stream<Chunk, E | Runs.LookupError, R | AgentStore | CurrentPrincipal> =>
  Stream.suspend(() => {
    const translation = new Translation(runId, sequels)
    const { calls } = translation
    // A decision is no event of the run, so the approvals are read wherever one may show.
    const mayShowDecision = ({ type }: RunEvent | AtRest) =>
      type === "approval_requested" || (["run_started", "tool_result", "at_rest"].includes(type) && calls.areAsking)
    // It empties a resumed message, so it waits for the chunks that fill that again.
    const opening = [translation.start(runId)]
    const translate = Effect.fnUntraced(function* (batch: ReadonlyArray<RunEvent | AtRest>) {
      const chunks = opening.splice(0)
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
    return events.pipe(Stream.chunks, Stream.mapEffect(translate), Stream.flattenIterable)
  })

/** What a member of staff wrote, as a message of its own. */
export const staffChunks = ({ id, runId, author, text }: StaffReply): ReadonlyArray<Chunk> => [
  { type: "start", messageId: id, messageMetadata: { runId, status: "completed", author } },
  { type: "text-start", id },
  { type: "text-delta", id, delta: text },
  { type: "text-end", id }
]
