import * as Struct from "effect/Struct"
import type { Run, RunEvent } from "effect-spec-agents/agent"
import { mayGoOn } from "../api/runs.ts"
import type { Json, RunCost } from "../api/wire.ts"
import { plainly } from "../parts/failures.ts"
import { inWords, isObject, tokensOf } from "../parts/format.ts"

/** A row of the waterfall. */
export interface Span {
  readonly kind: "model" | "tool" | "agent" | "wait" | "retry" | "phase"
  readonly name: string
  readonly startedAt: number
  readonly endedAt: number
  readonly note?: string | undefined
  readonly isFailure?: boolean
  /** A call that has not ended. */
  readonly isOpen?: boolean
  readonly tokens?: number
  readonly usd?: number | null | undefined
  /** A run that is drawn under it. */
  readonly subRunId?: string | undefined
  /** A run that it links to. */
  readonly runId?: string | undefined
  readonly children?: ReadonlyArray<Span>
  /** What it was made of, where that is not drawn and yet tells work from waiting. */
  readonly parts?: ReadonlyArray<Span> | undefined
  readonly details: Json
}

interface CallFacts {
  readonly tool: string
  readonly arguments?: Json
  readonly result?: Json
  readonly isFailure?: boolean
  readonly isPlanned?: boolean
  readonly subRunId?: string
}

const callsIn = (events: ReadonlyArray<RunEvent>): ReadonlyMap<string, CallFacts> => {
  const calls = new Map<string, CallFacts>()
  const note = (id: string, facts: Partial<CallFacts>) => calls.set(id, { tool: "", ...calls.get(id), ...facts })
  for (const event of events) {
    if (event.type === "tool_call") note(event.callId, { tool: event.tool, arguments: event.arguments })
    if (event.type === "tool_result")
      note(event.callId, Struct.pick(event, ["tool", "result", "isFailure", "isPlanned"]))
    if (event.type === "progress" && event.callId) {
      const { subRun } = event.report as { readonly subRun?: Json }
      if (isObject(subRun)) note(event.callId, { subRunId: String(subRun["runId"]) })
    }
  }
  return calls
}

const callSpan = (
  { tool, isFailure = false, isPlanned, subRunId, ...details }: CallFacts,
  startedAt: number,
  endedAt: number,
  note = isPlanned ? "Planned" : "result" in details ? undefined : "Stopped"
): Span => ({
  kind: subRunId ? "agent" : "tool",
  name: inWords(tool),
  startedAt,
  endedAt,
  note,
  isFailure,
  subRunId,
  details
})

/** Why an attempt at a model call failed. */
export const causeOf = ({ error, httpStatus }: Extract<RunEvent, { type: "model_span" }>): string | undefined =>
  error && plainly(error) + (httpStatus ? ` (HTTP ${httpStatus})` : "")

const waits: Partial<Record<Run["status"], string>> = {
  awaiting_approval: "Waiting for approval",
  step_limit: "Waiting to be continued"
}

/** Where a run stands, by which what has not ended is drawn. */
export interface Present {
  readonly now: number
  readonly status: Run["status"] | undefined
  /** For a run in another process, which tells nothing before its first step is stored. */
  readonly askedAt?: number | undefined
}

export const spansOf = (
  events: ReadonlyArray<RunEvent>,
  cost: { readonly calls: ReadonlyArray<Pick<RunCost["calls"][number], "step" | "usd">> } | undefined,
  { now, status, askedAt }: Present
): ReadonlyArray<Span> => {
  const [calls, unmatched] = [callsIn(events), [...(cost?.calls ?? [])]]
  const spans: Array<Span> = []
  /** The latest time that the events have told of. */
  let at = askedAt
  let next: string | undefined
  let wait: (Pick<Span, "kind" | "name"> & { readonly until: number }) | undefined
  const endWait = (time: number, note?: string) => {
    if (wait && at !== undefined) {
      const endedAt = Math.max(at, Math.min(time, wait.until))
      spans.push({ kind: wait.kind, name: wait.name, startedAt: at, endedAt, note, details: null })
      at = endedAt
    }
    wait = undefined
  }
  const add = (span: Span) => {
    endWait(span.startedAt)
    spans.push(span)
    at = span.endedAt
  }

  for (const event of events) {
    switch (event.type) {
      case "run_started":
        if (event.startedAt === undefined) break
        endWait(event.startedAt)
        at = event.startedAt
        break
      case "run_finished": {
        const name = waits[event.run.status]
        if (name) wait = { kind: "wait", name, until: Infinity }
        break
      }
      case "model_retry":
        at = event.startedAt
        wait = { kind: "retry", name: "Waiting to retry", until: event.retryAt }
        break
      case "model_fallback":
        next = "Fallback"
        break
      case "model_span": {
        const { step, provider, model, usage, error, finishReason, startedAt, endedAt, firstOutputAt } = event
        const index = unmatched.findIndex((call) => call.step === step)
        const isStopped = error?.code === "interrupted"
        add({
          kind: "model",
          name: `${provider}:${model}`,
          startedAt,
          endedAt,
          note: isStopped ? "Stopped" : event.purpose === "summary" ? "Summary" : next,
          isFailure: error !== undefined && !isStopped,
          tokens: tokensOf(usage),
          usd: index < 0 ? undefined : unmatched.splice(index, 1)[0]!.usd,
          details: {
            step,
            ...usage,
            ...(firstOutputAt !== undefined && { firstOutputAfter: `${firstOutputAt - startedAt} ms` }),
            ...(error ? { error: causeOf(event)! } : { finishReason: finishReason ?? null })
          }
        })
        next = error && "Retry"
        break
      }
      case "tool_span":
        add(callSpan(calls.get(event.callId) ?? { tool: event.tool }, event.startedAt, event.endedAt))
        break
      case "text_delta":
      case "reasoning_delta":
      case "step_discarded":
      case "compacted":
      case "tool_call":
      case "progress":
      case "tool_result":
      case "approval_requested":
        break
      default:
        event satisfies never
    }
  }

  // Nothing says when a run was cancelled while it waited.
  if (!mayGoOn(status)) endWait(0, "Stopped")
  const isWaiting = wait !== undefined && now < wait.until
  endWait(now, isWaiting ? "Now" : undefined)
  if (isWaiting || status !== "running" || at === undefined) return spans
  const [startedAt, endedAt] = [at, Math.max(at, now)]
  const open = [...calls.values()].filter((call) => !("result" in call))
  return open.length > 0
    ? [
        ...spans,
        ...open.map((call, index) => ({
          ...callSpan(call, startedAt, endedAt, index === 0 ? "Now" : "Pending"),
          isOpen: true
        }))
      ]
    : [...spans, { kind: "model", name: "Asking the model", startedAt, endedAt, note: "Now", details: null }]
}
