import type { RunEvent } from "effect-spec-agents/agent"
import type { Json, RunCost } from "../api/wire.ts"
import { inWords, isObject, tokensOf } from "../parts/format.ts"

/** A row of the waterfall. */
export interface Span {
  readonly kind: "model" | "tool" | "agent" | "wait" | "phase"
  readonly name: string
  readonly startedAt: number
  readonly endedAt: number
  readonly note?: string | undefined
  readonly isFailure?: boolean
  readonly tokens?: number
  readonly usd?: number | null | undefined
  /** A run that is drawn under it. */
  readonly subRunId?: string | undefined
  /** A run that it links to. */
  readonly runId?: string | undefined
  readonly children?: ReadonlyArray<Span>
  readonly details: Json
}

export const spansOf = (events: ReadonlyArray<RunEvent>, cost: RunCost | undefined): ReadonlyArray<Span> => {
  const spans: Array<Span> = []
  const calls = new Map<string, { arguments?: Json; result?: Json; isFailure?: boolean; subRunId?: string }>()
  const note = (id: string, facts: NonNullable<ReturnType<typeof calls.get>>) =>
    calls.set(id, { ...calls.get(id), ...facts })
  for (const event of events) {
    if (event.type === "tool_call") note(event.callId, { arguments: event.arguments })
    if (event.type === "tool_result") note(event.callId, { result: event.result, isFailure: event.isFailure })
    if (event.type === "progress" && event.callId) {
      const { subRun } = event.report as { readonly subRun?: Json }
      if (isObject(subRun)) note(event.callId, { subRunId: String(subRun["runId"]) })
    }
  }

  const unmatched = [...(cost?.calls ?? [])]
  let [next, isHeld]: [string | undefined, boolean] = [undefined, false]
  const add = (span: Span) => {
    const last = spans.at(-1)
    if (isHeld && last)
      spans.push({
        kind: "wait",
        name: "Waiting for approval",
        startedAt: last.endedAt,
        endedAt: span.startedAt,
        details: null
      })
    isHeld = false
    spans.push(span)
  }
  for (const event of events) {
    switch (event.type) {
      case "run_finished":
        isHeld = event.run.status === "awaiting_approval"
        break
      case "model_fallback":
        next = "Fallback"
        break
      case "model_span": {
        const { step, provider, model, usage, error, finishReason, startedAt, endedAt, firstOutputAt } = event
        const at = unmatched.findIndex((call) => call.step === step)
        add({
          kind: "model",
          name: `${provider}:${model}`,
          startedAt,
          endedAt,
          note: event.purpose === "summary" ? "Summary" : next,
          isFailure: error !== undefined,
          tokens: tokensOf(usage),
          usd: at < 0 ? undefined : unmatched.splice(at, 1)[0]!.usd,
          details: {
            step,
            ...usage,
            ...(firstOutputAt !== undefined && { firstOutputAfter: `${firstOutputAt - startedAt} ms` }),
            ...(error ? { error: error.message } : { finishReason: finishReason ?? null })
          }
        })
        next = error && "Retry"
        break
      }
      case "tool_span": {
        const { isFailure = false, subRunId, ...details } = calls.get(event.callId) ?? {}
        const { startedAt, endedAt } = event
        add({
          kind: subRunId ? "agent" : "tool",
          name: inWords(event.tool),
          startedAt,
          endedAt,
          isFailure,
          subRunId,
          details
        })
        break
      }
      case "run_started":
      case "text_delta":
      case "reasoning_delta":
      case "step_discarded":
      case "model_retry":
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
  return spans
}

export interface Scale {
  readonly length: number
  readonly at: (time: number) => number
}

const leavesOf = (spans: ReadonlyArray<Span>): ReadonlyArray<Span> =>
  spans.flatMap((span) => (span.children?.length ? leavesOf(span.children) : [span]))

/** Places a time between 0 and 1. Idle time takes at most a fifth of the work's width, or a wait for a person would be all there is to see. */
export const scaleOf = (spans: ReadonlyArray<Span>): Scale => {
  const leaves = leavesOf(spans).toSorted((a, b) => a.startedAt - b.startedAt)
  const start = leaves[0]?.startedAt ?? 0
  const end = leaves.reduce((time, span) => Math.max(time, span.endedAt), start)
  const busy: Array<[from: number, to: number]> = []
  for (const { startedAt, endedAt } of leaves.filter(({ kind }) => kind !== "wait")) {
    const last = busy.at(-1)
    if (last && startedAt <= last[1]) last[1] = Math.max(last[1], endedAt)
    else busy.push([startedAt, endedAt])
  }
  const workedBy = (time: number) => busy.reduce((sum, [from, to]) => sum + Math.max(0, Math.min(time, to) - from), 0)
  const length = workedBy(end)
  const shrink = Math.min(1, (length || Infinity) / 5 / (end - start - length || 1))
  const drawn = (time: number) => workedBy(time) * (1 - shrink) + (time - start) * shrink
  return { length, at: (time) => Math.min(1, Math.max(0, drawn(time) / (drawn(end) || 1))) }
}
