import { checkName, DeclarationError, nearestNames } from "effect-spec-agents"
import { type ToolDefinition, Toolset } from "effect-spec-agents/tools"
import type { AgentSettings } from "../AgentSettings.ts"
import { makeSignals, type Signals } from "../Signals.ts"
import { mcpToolsets } from "./mcpServers.ts"

/** An agent's settings, checked. What they need was settled by `Agent.make`'s types, and is erased here. */
export interface Blueprint extends AgentSettings {
  readonly name: string
  readonly toolsets: ReadonlyArray<Toolset.Toolset>
  readonly definitions: ReadonlyMap<string, ToolDefinition>
  /** What the names begin with of the tools that are known only in a run. */
  readonly namespaces: ReadonlyArray<string>
  /** Whether the agent's own policy asks the owner about this tool. */
  readonly isGated: (tool: ToolDefinition) => boolean
  readonly signals: Signals
}

export const makeBlueprint = (name: string, settings: AgentSettings): Blueprint => {
  checkName(name)
  const { capabilities = [], requireApproval = [], exempt = [] } = settings
  const refuse = (problem: string) => new DeclarationError(name, problem)

  const toolsets = [settings, ...capabilities].flatMap(({ tools, toolsets = [] }) =>
    tools ? [Toolset.make("tools", tools), ...toolsets] : toolsets
  )
  toolsets.push(...mcpToolsets(settings.mcpServers))
  const namespaces = toolsets.flatMap((toolset) => toolset.namespaces ?? [])
  const shared = namespaces.find((one, at) => namespaces.some((other, index) => index !== at && one.startsWith(other)))
  if (shared) throw refuse(`two servers could both offer tools named "${shared}…"; rename one.`)

  const definitions = new Map<string, ToolDefinition>()
  for (const tool of toolsets.flatMap((toolset) => toolset.definitions)) {
    if (definitions.has(tool.name)) throw refuse(`two tools are named "${tool.name}"; rename or remove one.`)
    definitions.set(tool.name, tool)
  }

  for (const entry of [...requireApproval, ...exempt]) {
    if (definitions.has(entry) || namespaces.some((namespace) => entry.startsWith(namespace))) {
      const offered = Toolset.fitName(entry)
      if (offered !== entry)
        throw refuse(`its approval policy names "${entry}", which is offered as "${offered}"; use that.`)
    } else {
      const [nearest] = nearestNames(entry, [...definitions.keys(), ...namespaces.map((start) => start + entry)], 1)
      throw refuse(
        `its approval policy names "${entry}", which is no tool; ${nearest ? `did you mean "${nearest}"?` : "remove it."}`
      )
    }
    if (requireApproval.includes(entry) && exempt.includes(entry)) {
      throw refuse(`"${entry}" is in both requireApproval and exempt; keep one.`)
    }
  }
  for (const setting of ["maxToolIterations", "maxTokens", "maxResultBytes"] as const) {
    const value = settings[setting] ?? 1
    if (!Number.isSafeInteger(value) || value < 1) throw refuse(`${setting} must be an integer of at least 1.`)
  }
  const { times = 0 } = settings.retry ?? {}
  if (!Number.isSafeInteger(times) || times < 0) throw refuse("retry.times must be an integer of at least 0.")

  return {
    ...settings,
    name,
    toolsets,
    definitions,
    namespaces,
    isGated: (tool) => requireApproval.includes(tool.name) || (tool.destructive && !exempt.includes(tool.name)),
    signals: makeSignals()
  }
}
