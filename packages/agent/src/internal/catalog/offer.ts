import * as Effect from "effect/Effect"
import { Containment, nearestNames } from "#kernel"
import type { RunInfo, Tool } from "effect-spec-agents/tools"
import type { Blueprint } from "../blueprint/blueprint.ts"
import type { LocalState } from "../process/localState.ts"
import { contained } from "./contained.ts"
import { type Catalog, makeCatalog } from "./toolSearch.ts"

type Tools = ReadonlyArray<Tool.Tool>

/** What an agent keeps from one run to the next, which is mostly offered the very same tools. */
interface Memo {
  readonly warned: Set<string>
  offered: Tools
  catalog?: Catalog | undefined
}

const memos = new WeakMap<Blueprint, Memo>()

const memoOf = (agent: Blueprint): Memo =>
  memos.get(agent) ?? memos.set(agent, { warned: new Set(), offered: [] }).get(agent)!

const warnOnce = (agent: Blueprint, message: string) => {
  const { warned } = memoOf(agent)
  return warned.has(message) ? Effect.void : Effect.as(Effect.logWarning(message), warned.add(message))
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
export const offeredTools: (local: LocalState, agent: Blueprint, run: RunInfo) => Effect.Effect<Tools> =
  Effect.fnUntraced(function* (local, agent, run) {
    const offered: Array<Tool.Tool> = []
    const containment = yield* Containment
    for (const toolset of agent.toolsets) {
      const toolsFor = yield* local.mount(toolset)
      for (const tool of yield* toolsFor(run) as Effect.Effect<Tools>) {
        // A name that the agent declares is never a server's, even in a run that is not offered the agent's own tool.
        const shadows =
          toolset.namespaces &&
          agent.definitions.has(tool.name) &&
          !toolset.definitions.some(({ name }) => name === tool.name)
        if (shadows) yield* warnOnce(agent, `A server's "${tool.name}" is left out: the agent has a tool of that name.`)
        else offered.push(containment ? contained(tool, containment) : tool)
      }
    }
    const checked = agent.namespaces.length > 0 ? yield* withPolicyChecked(agent, offered) : offered
    const memo = memoOf(agent)
    if (checked.length !== memo.offered.length || checked.some((tool, at) => tool !== memo.offered[at])) {
      memo.offered = checked
      memo.catalog = undefined
    }
    return memo.offered
  })

export const catalogOf = (agent: Blueprint, offered: Tools): Catalog => {
  const memo = memoOf(agent)
  return offered === memo.offered ? (memo.catalog ??= makeCatalog(agent, offered)) : makeCatalog(agent, offered)
}
