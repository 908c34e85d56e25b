import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import type { NotFound } from "effect-spec-agents"
import { AgentStore } from "../../AgentStore.ts"
import type { Scoped } from "../../records/Scoped.ts"
import type { RunEvent } from "../../RunEvent.ts"
import * as UsageTracker from "../../UsageTracker.ts"
import { withheld } from "./reading.ts"

// Where a run's time and money went, with nothing of what was said in it.

const namesSubRun = Schema.is(Schema.Struct({ subRun: Schema.Struct({ runId: Schema.String }) }))

/** An event as an overseer gets it, if at all. Each field is named, so one that an event gains later stays out. */
export const overseenEvent = (event: RunEvent): ReadonlyArray<RunEvent> => {
  switch (event.type) {
    case "run_started":
      return [Struct.pick(event, ["id", "type", "runId", "conversationId", "resumed", "startedAt"])]
    case "model_span": {
      const timing = Struct.pick(event, ["id", "type", "step", "purpose", "startedAt", "firstOutputAt", "endedAt"])
      const call = Struct.pick(event, ["provider", "model", "usage", "finishReason", "httpStatus"])
      // A provider's refusal has one of the library's fixed messages. Any other may be a guard's, and quote the prompt.
      const message = event.httpStatus === undefined ? "" : (event.error?.message ?? "")
      return [{ ...timing, ...call, ...(event.error && { error: { code: event.error.code, message } }) }]
    }
    case "model_retry":
      return [Struct.pick(event, ["id", "type", "step", "startedAt", "retryAt"])]
    case "model_fallback":
      return [Struct.pick(event, ["id", "type", "step", "from", "to"])]
    case "tool_call":
      return [{ ...Struct.pick(event, ["id", "type", "callId", "tool"]), arguments: withheld }]
    case "tool_result":
      return [{ ...Struct.pick(event, ["id", "type", "callId", "tool", "isFailure", "isPlanned"]), result: withheld }]
    case "tool_span":
      return [Struct.pick(event, ["id", "type", "callId", "tool", "startedAt", "endedAt"])]
    case "progress": {
      if (!namesSubRun(event.report)) return []
      const report = { message: "", subRun: { runId: event.report.subRun.runId } }
      return [{ ...Struct.pick(event, ["id", "type", "callId"]), report }]
    }
    case "run_finished": {
      const run = Struct.pick(event.run, ["runId", "conversationId", "status", "usage"])
      return [{ id: event.id, type: event.type, run: { ...run, text: withheld, approvals: [] } }]
    }
    default:
      return []
  }
}

/** A run's own model calls, and its cost with its sub-runs', as its usage is counted. */
export const costOf: (
  store: AgentStore["Service"],
  runId: string
) => Scoped<Pick<UsageTracker.RunCost, "usd" | "calls">, NotFound> = Effect.fnUntraced(function* (store, runId) {
  const { usd, calls } = yield* Effect.provideService(UsageTracker.ofRun(runId), AgentStore, store)
  const { subRuns = {} } = yield* store.runs.get(runId)
  const below = yield* Effect.forEach(Object.keys(subRuns), (id) => costOf(store, id))
  return { calls, usd: below.reduce((sum, { usd }) => (sum === null || usd === null ? null : sum + usd), usd) }
})
