import type * as Prompt from "effect/ai/Prompt"
import * as Effect from "effect/Effect"
import type { AgentDeps, RunInfo } from "effect-spec-agents/tools"
import type { Journal } from "./journal.ts"

type Deps = AgentDeps["Service"]

/** A run as tools and capabilities see it. With a call's id, progress is reported as that call's. */
export const runView = (
  journal: Journal,
  messages: () => ReadonlyArray<Prompt.Message>,
  deps: Deps,
  callId?: string
): RunInfo => {
  const progress: Deps["progress"] = (given) =>
    Effect.suspend(() => {
      // A copy, since the app may go on to change its own.
      const report = { ...given }
      journal.emit(callId ? { type: "progress", callId, report } : { type: "progress", report })
      return deps.progress(report)
    })
  return {
    runId: journal.run.id,
    conversationId: journal.run.conversationId,
    agent: journal.run.agent,
    deps: { ...deps, progress },
    get usage() {
      return journal.run.usage
    },
    get messages() {
      return messages()
    }
  }
}
