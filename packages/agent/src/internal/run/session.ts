import * as Effect from "effect/Effect"
import * as Prompt from "effect/ai/Prompt"
import type { AgentDeps, RunInfo, Tool, ToolDefinition } from "effect-spec-agents/tools"
import type { AgentStore } from "../../AgentStore.ts"
import type { Approval } from "../../records/Records.ts"
import type { Blueprint } from "../blueprint/blueprint.ts"
import { type History, makeHistory } from "../conversation/history.ts"
import type { Journal } from "./journal.ts"
import type { Model } from "../model/model.ts"
import { catalogOf, offeredTools } from "../catalog/offer.ts"
import { inPlanMode } from "../plan/tools.ts"
import { visibleParts } from "../conversation/prompts.ts"
import { runView } from "./runView.ts"

/** All that the loop works with, from a run's start or resumption to its end or pause. */
export interface Session {
  readonly agent: Blueprint
  readonly model: Model
  readonly store: AgentStore["Service"]
  readonly journal: Journal
  readonly tools: ReadonlyMap<string, Tool.Tool>
  /** The tools to declare at the next step. */
  readonly shown: () => ReadonlyArray<ToolDefinition>
  /** The instructions as a message, if there are any. */
  readonly opening: ReadonlyArray<Prompt.Message>
  readonly history: History
  /** The output limit that a model turned out to need, where the default did not suit it. */
  readonly outputLimits: Map<Model, number>
  /** The run as tools and capabilities see it. */
  readonly run: RunInfo
  /** The same, with more. With a call's id, progress is reported as that call's. */
  readonly info: <More extends object>(more: More, callId?: string) => RunInfo & More
  /** What the model is to be told beside a result, by the call's id. */
  readonly notes: Map<string, string>
  /** The approvals to store when the run pauses. */
  readonly asking: Array<Approval>
}

export const openSession = Effect.fnUntraced(function* (
  { agent, model, store, journal, asking }: Pick<Session, "agent" | "model" | "store" | "journal" | "asking">,
  deps: AgentDeps["Service"]
): Effect.fn.Return<Session> {
  const history = makeHistory(journal.transcript, (turn) => visibleParts(agent, turn))
  const messages = () => history(model.provider)
  const info: Session["info"] = (more, callId) => Object.assign(runView(journal, messages, deps, callId), more)

  const run = info({})
  const offered = inPlanMode(agent, yield* offeredTools(store.local, agent, run), () => session)

  const sections = [Effect.isEffect(agent.systemPrompt) ? yield* agent.systemPrompt : agent.systemPrompt]
  for (const { instructions } of agent.capabilities) {
    sections.push(typeof instructions === "function" ? yield* instructions(offered, run) : instructions)
  }
  const { tools, shownIn, instructions: searching } = catalogOf(agent, offered)
  sections.push(searching, agent.output?.instructions)
  const content = [...new Set(sections.filter((section) => section?.trim()))].join("\n\n").toWellFormed()

  const session: Session = {
    agent,
    model,
    store,
    journal,
    tools,
    shown: shownIn(journal.transcript),
    opening: content ? [Prompt.systemMessage({ content })] : [],
    history,
    outputLimits: new Map(),
    run,
    info,
    notes: new Map(),
    asking
  }
  return session
})
