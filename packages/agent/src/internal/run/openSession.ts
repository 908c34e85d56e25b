import * as Effect from "effect/Effect"
import * as Prompt from "effect/ai/Prompt"
import type { AgentDeps, RunInfo } from "effect-spec-agents/tools"
import { invoke, settingOf } from "#kernel"
import { makeHistory } from "../conversation/history.ts"
import { catalogOf, offeredTools } from "../catalog/offer.ts"
import { inPlanMode } from "../plan/tools.ts"
import { visibleParts } from "../conversation/prompts.ts"
import { CurrentParentCall } from "./lineage.ts"
import { runView } from "./runView.ts"
import type { Session } from "./session.ts"

export const openSession = Effect.fnUntraced(function* (
  {
    agent,
    model,
    store,
    journal,
    reply,
    asking
  }: Pick<Session, "agent" | "model" | "store" | "journal" | "reply" | "asking">,
  deps: AgentDeps["Service"]
): Effect.fn.Return<Session> {
  const history = makeHistory(journal.transcript, (turn) => visibleParts(agent, turn))
  const messages = () => history(model.provider)
  const info: Session["info"] = (more, callId) => Object.assign(runView(journal, messages, deps, callId), more)

  const run = info({})
  const offered = inPlanMode(agent, yield* offeredTools(store.local, agent, run), () => session)

  const sections = [yield* settingOf<string | undefined, never, [RunInfo]>(agent.systemPrompt, run)]
  for (const { instructions } of agent.capabilities) {
    sections.push(typeof instructions === "function" ? yield* invoke(() => instructions(offered, run)) : instructions)
  }
  const { tools, shownIn, instructions: searching } = catalogOf(agent, offered)
  sections.push(searching, agent.output?.instructions)
  const content = [...new Set(sections.filter((section) => section?.trim()))].join("\n\n").toWellFormed()

  const session: Session = {
    agent,
    model,
    store,
    journal,
    reply,
    parent: yield* CurrentParentCall,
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
