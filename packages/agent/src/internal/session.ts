import * as Effect from "effect/Effect"
import type * as Prompt from "effect/ai/Prompt"
import { nearestNames } from "effect-spec-agents"
import type { AgentDeps, RunInfo, Tool } from "effect-spec-agents/tools"
import type { Approval } from "../Records.ts"
import type { Blueprint } from "./blueprint.ts"
import { makeHistory } from "./history.ts"
import type { Journal } from "./journal.ts"
import type { LocalHost } from "./localHost.ts"
import type { Model } from "./model.ts"
import { inPlanMode } from "./planTools.ts"
import { visibleParts } from "./prompts.ts"
import { type Catalog, makeCatalog } from "./toolSearch.ts"

/** All that the loop works with, from a run's start or resumption to its end or pause. */
export interface Session {
  readonly agent: Blueprint
  readonly model: Model
  readonly journal: Journal
  readonly tools: Catalog["tools"]
  readonly shown: Catalog["shown"]
  readonly instructions: string
  readonly history: (provider: string) => ReadonlyArray<Prompt.Message>
  /** The run as tools and capabilities see it. */
  readonly run: RunInfo
  /** The same, with more. With a call's id, progress is reported as that call's. */
  readonly info: <More extends object>(more: More, callId?: string) => RunInfo & More
  /** What the model is to be told beside a result, by the call's id. */
  readonly notes: Map<string, string>
  /** The approvals to store when the run pauses. */
  readonly asking: Array<Approval>
}

const warned = new WeakMap<Blueprint, Set<string>>()

const warnOnce = (agent: Blueprint, message: string) => {
  const said = warned.get(agent) ?? warned.set(agent, new Set()).get(agent)!
  return said.has(message) ? Effect.void : Effect.as(Effect.logWarning(message), said.add(message))
}

/** An entry of `requireApproval` that its server does not list may mean any of that server's tools, so all of them ask. */
const withPolicyChecked = Effect.fnUntraced(function* (agent: Blueprint, offered: ReadonlyArray<Tool.Tool>) {
  const { requireApproval = [], exempt = [] } = agent
  const doubted = new Set<string>()
  for (const entry of [...requireApproval, ...exempt]) {
    const namespace = agent.definitions.has(entry) ? undefined : agent.namespaces.find((it) => entry.startsWith(it))
    if (!namespace) continue
    const listed = offered.map(({ name }) => name).filter((name) => name.startsWith(namespace))
    if (listed.length === 0 || listed.includes(entry)) continue
    const [nearest] = nearestNames(entry, listed, 1)
    const problem = `The approval policy names "${entry}", which its server does not list; is it "${nearest}"?`
    const isRequired = requireApproval.includes(entry)
    if (isRequired) for (const name of listed) doubted.add(name)
    yield* warnOnce(agent, isRequired ? `${problem} Meanwhile all of that server's tools need approval.` : problem)
  }
  return offered.map((tool) => (doubted.has(tool.name) ? { ...tool, destructive: true } : tool))
})

/** The tools of one run. What could not be checked when the agent was built is checked here. */
const offeredTools = Effect.fnUntraced(function* (local: LocalHost, agent: Blueprint, run: RunInfo) {
  const offered: Array<Tool.Tool> = []
  for (const toolset of agent.toolsets) {
    const toolsFor = yield* local.mount(toolset)
    for (const tool of yield* toolsFor(run) as Effect.Effect<ReadonlyArray<Tool.Tool>>) {
      // A name that the agent declares is never a server's, even in a run that is not offered the agent's own tool.
      const shadows =
        toolset.namespaces &&
        agent.definitions.has(tool.name) &&
        !toolset.definitions.some(({ name }) => name === tool.name)
      if (shadows) yield* warnOnce(agent, `A server's "${tool.name}" is left out: the agent has a tool of that name.`)
      else offered.push(tool)
    }
  }
  return yield* withPolicyChecked(agent, offered)
})

export const openSession = Effect.fnUntraced(function* (
  local: LocalHost,
  given: Pick<Session, "agent" | "model" | "journal" | "asking">,
  deps: AgentDeps["Service"]
): Effect.fn.Return<Session> {
  const { agent, journal, model } = given
  const history = makeHistory(journal.transcript, (turn) => visibleParts(agent, turn))
  const info: Session["info"] = (more, callId) => ({
    runId: journal.run.id,
    ...more,
    conversationId: journal.run.conversationId,
    agent: agent.name,
    deps: Object.assign({}, deps, {
      progress: (report: Parameters<typeof deps.progress>[0]) =>
        Effect.suspend(() => {
          journal.emit({ type: "progress", ...(callId && { callId }), report })
          return deps.progress(report)
        })
    }),
    get usage() {
      return journal.run.usage
    },
    get messages() {
      return history(model.provider)
    }
  })

  const run = info({})
  const offered = inPlanMode(agent, yield* offeredTools(local, agent, run), () => session)

  const sections = [Effect.isEffect(agent.systemPrompt) ? yield* agent.systemPrompt : agent.systemPrompt]
  for (const { instructions } of agent.capabilities ?? []) {
    sections.push(typeof instructions === "function" ? yield* instructions(offered, run) : instructions)
  }
  const { tools, shown, instructions: searching } = makeCatalog(agent, offered, journal.transcript)
  sections.push(searching, agent.output?.instructions)
  const instructions = [...new Set(sections.filter((section) => section?.trim()))].join("\n\n").toWellFormed()

  const session: Session = { tools, shown, instructions, history, run, info, notes: new Map(), ...given }
  return session
})
