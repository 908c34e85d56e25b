import * as Effect from "effect/Effect"
import type { Mutable } from "effect/Types"
import type { CurrentPrincipal } from "effect-spec-agents"
import { AgentStore } from "../../AgentStore.ts"
import type { Run, RunWithSteps } from "../../Run.ts"
import type { RunEvent } from "../../RunEvent.ts"
import type { RunStep, StepCall } from "../../RunStep.ts"
import type { LookupError } from "./briefRun.ts"
import { storedEvents } from "./storedEvents.ts"

/** Folds a run's events into its steps. What a failed attempt had said is left out. */
export const stepsOf = (events: ReadonlyArray<RunEvent>): ReadonlyArray<RunStep> => {
  const steps = new Map<number, Mutable<RunStep> & { readonly calls: Array<StepCall> }>()
  const calls = new Map<string, Mutable<StepCall>>()
  let last = 0
  const stepAt = (at: number) =>
    steps.get((last = at)) ?? steps.set(at, { model: "", reasoning: "", text: "", calls: [] }).get(at)!
  const note = (callId: string | undefined, fields: Partial<StepCall>) =>
    Object.assign(calls.get(callId ?? "") ?? {}, fields)

  for (const event of events) {
    if (event.type === "text_delta") stepAt(event.step).text += event.delta
    else if (event.type === "reasoning_delta") stepAt(event.step).reasoning += event.delta
    else if (event.type === "step_discarded") steps.delete(event.step)
    else if (event.type === "model_span" && event.purpose === "step" && !event.error)
      stepAt(event.step).model = `${event.provider}:${event.model}`
    else if (event.type === "tool_call") {
      const call = { callId: event.callId, tool: event.tool, arguments: event.arguments, isFailure: false }
      calls.set(event.callId, call)
      stepAt(last).calls.push(call)
    } else if (event.type === "tool_result") note(event.callId, { result: event.result, isFailure: event.isFailure })
    else if (event.type === "approval_requested") note(event.callId, { approvalId: event.approval.id })
    else if (event.type === "progress") {
      const { subRun } = event.report as { readonly subRun?: { readonly runId: string } }
      if (subRun) note(event.callId, { subRunId: subRun.runId })
    }
  }
  return [...steps.values()].filter(({ model }) => model !== "")
}

/** Reads the run's own events, however long its conversation is. */
export const withStoredSteps = (run: Run): Effect.Effect<RunWithSteps, LookupError, AgentStore | CurrentPrincipal> =>
  AgentStore.use((store) =>
    Effect.map(storedEvents(store, run.runId, 0), (events) => ({ ...run, steps: stepsOf(events) }))
  )
