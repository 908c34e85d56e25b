import * as Effect from "effect/Effect"
import type { CurrentPrincipal } from "effect-spec-agents"
import { AgentStore, type Runs } from "effect-spec-agents/agent"
import { stringAt } from "../thread/content.ts"
import type { Posted } from "./input.ts"

// What a client's messages say of how far it has followed a thread's runs. A message's id begins with its run's.

/** A request looks into no more of the runs that its messages leave open. */
const mostRuns = 20

/** By run, the ids of the calls in these messages that pass a test. */
export const callsIn = (
  messages: ReadonlyArray<Posted>,
  counts: (callId: string) => boolean = () => true
): Map<string, Set<string>> => {
  const calls = new Map<string, Set<string>>()
  for (const { id, toolCalls } of messages) {
    const runId = id.split(":", 1)[0]!
    for (const call of Array.isArray(toolCalls) ? toolCalls : []) {
      const callId = stringAt(call, "id")
      if (callId !== undefined && counts(callId)) calls.set(runId, (calls.get(runId) ?? new Set<string>()).add(callId))
    }
  }
  return calls
}

/** By run, the calls that the client has no result for. */
export const unansweredIn = (messages: ReadonlyArray<Posted>): ReadonlyMap<string, ReadonlySet<string>> => {
  const answered = new Set(messages.map((message) => stringAt(message, "toolCallId")))
  return new Map([...callsIn(messages, (callId) => !answered.has(callId))].slice(-mostRuns))
}

/** The id of the last event that made these calls or asked about them, or 0. */
export const lastMention: (
  runId: string,
  callIds: ReadonlySet<string> | undefined
) => Effect.Effect<number, Runs.LookupError, AgentStore | CurrentPrincipal> = Effect.fnUntraced(
  function* (runId, callIds) {
    if (!callIds) return 0
    const events = yield* (yield* AgentStore).runs.events(runId, 0)
    const last = events.findLast(
      (event) => (event.type === "tool_call" || event.type === "approval_requested") && callIds.has(event.callId)
    )
    return last?.id ?? 0
  }
)
