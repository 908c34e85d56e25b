import * as Effect from "effect/Effect"
import type * as Prompt from "effect/ai/Prompt"
import type { AgentDeps, RunInfo, Tool } from "effect-spec-agents/tools"
import type { Approval } from "../Records.ts"
import type { Blueprint } from "./blueprint.ts"
import { makeHistory } from "./history.ts"
import type { Journal } from "./journal.ts"
import type { LocalHost } from "./localHost.ts"
import type { Model } from "./model.ts"

/** All that the loop works with, from a run's start or resumption to its end or pause. */
export interface Session {
  readonly agent: Blueprint
  readonly model: Model
  readonly journal: Journal
  /** The tools on offer, in a fixed order. */
  readonly tools: ReadonlyMap<string, Tool.Tool>
  readonly instructions: string
  readonly history: () => ReadonlyArray<Prompt.Message>
  /** The run as tools and capabilities see it. With a call's id, progress is reported as that call's. */
  readonly info: <More extends object>(more: More, callId?: string) => RunInfo & More
  /** The approvals to store when the run pauses. */
  readonly asking: Array<Approval>
}

export const openSession = Effect.fnUntraced(function* (
  local: LocalHost,
  given: Pick<Session, "agent" | "model" | "journal" | "asking">,
  deps: AgentDeps["Service"]
): Effect.fn.Return<Session> {
  const { agent, journal, model } = given
  const history = makeHistory(journal.transcript, model.provider)
  const info: Session["info"] = (more, callId) => ({
    ...more,
    runId: journal.run.id,
    conversationId: journal.run.conversationId,
    agent: agent.name,
    deps: {
      ...deps,
      progress: (report) =>
        Effect.suspend(() => {
          journal.emit({ type: "progress", ...(callId && { callId }), report })
          return deps.progress(report)
        })
    },
    get usage() {
      return journal.run.usage
    },
    get messages() {
      return history()
    }
  })

  const run = info({})
  const offered: Array<Tool.Tool> = []
  for (const toolset of agent.toolsets) {
    const toolsFor = yield* local.mount(toolset)
    offered.push(...(yield* toolsFor(run) as Effect.Effect<ReadonlyArray<Tool.Tool>>))
  }

  const sections = [Effect.isEffect(agent.systemPrompt) ? yield* agent.systemPrompt : agent.systemPrompt]
  for (const { instructions } of agent.capabilities ?? []) {
    sections.push(typeof instructions === "function" ? yield* instructions(offered, run) : instructions)
  }
  const instructions = [...new Set(sections.filter((section) => section?.trim()))].join("\n\n").toWellFormed()

  return { ...given, tools: new Map(offered.map((tool) => [tool.name, tool])), instructions, history, info }
})
