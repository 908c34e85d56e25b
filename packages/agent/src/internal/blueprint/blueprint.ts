import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import { DeclarationError } from "effect-spec-agents"
import { type ToolDefinition, Toolset } from "effect-spec-agents/tools"
import { checkName, nearestNames } from "#kernel"
import { checkRetryPolicy, fitName, namespaceOf } from "#tools"
import type { AgentSettings, Overrides } from "../../AgentSettings.ts"
import type { Capability } from "../../Capability.ts"
import { makeSignals, type Signals } from "../../Signals.ts"
import { mostFound, mostTools } from "../catalog/toolLimits.ts"
import { mcpToolsets } from "./mcpServers.ts"
import { answerTool, makeOutput, type Output } from "../model/output.ts"

/** An agent's settings, checked. What they need was settled by `Agent.make`'s types, and is erased here. */
export interface Blueprint extends AgentSettings {
  readonly name: string
  readonly capabilities: ReadonlyArray<Capability>
  readonly toolsets: ReadonlyArray<Toolset.Toolset>
  readonly definitions: ReadonlyMap<string, ToolDefinition>
  /** What the names begin with of the tools that are known only in a run. */
  readonly namespaces: ReadonlyArray<string>
  /** Whether the agent's own policy asks the owner about this tool. */
  readonly isGated: (tool: ToolDefinition) => boolean
  /** Whether the app takes the text of this tool, or of `attachments`, for its own. */
  readonly trusts: (source: string) => boolean
  readonly signals: Signals
  readonly output: Output | undefined
  readonly modelTimeoutMillis: number
}

/** The name under which an app trusts what its users attach. */
export const attachments = "attachments"

/** What an agent was made from. */
export const blueprintOf = (agent: object): Blueprint => Reflect.get(agent, "~blueprint")

const checkNumbers = (name: string, settings: AgentSettings): void => {
  const { compaction, reasoning, retry = {}, toolSearch } = settings
  checkRetryPolicy(name, retry)
  const ranges: Record<string, readonly [value: number | undefined, least: number, most?: number]> = {
    maxToolIterations: [settings.maxToolIterations, 1],
    maxTokens: [settings.maxTokens, 1],
    maxResultBytes: [settings.maxResultBytes, 1],
    outputRetries: [settings.outputRetries, 0],
    "reasoning.budgetTokens": [typeof reasoning === "object" ? reasoning.budgetTokens : undefined, 1],
    "compaction.aboveTokens": [compaction ? compaction.aboveTokens : undefined, 1],
    "toolSearch.above": [toolSearch?.above, 0],
    "toolSearch.always.length": [toolSearch?.always?.length, 0, mostTools - mostFound - 2]
  }
  for (const [setting, [value, least, most]] of Object.entries(ranges)) {
    if (value === undefined || (Number.isSafeInteger(value) && value >= least && value <= (most ?? value))) continue
    const range = most ? `from ${least} to ${most}` : `of at least ${least}`
    throw new DeclarationError(name, `${setting} must be an integer ${range}.`)
  }
  for (const setting of ["modelTimeout", "toolTimeout"] as const) {
    if (!Option.exists(Duration.fromInput(settings[setting] ?? 1), Duration.isPositive))
      throw new DeclarationError(name, `${setting} must be a duration above zero, such as "60 seconds".`)
  }
}

/** The same agent, with its tools and signals, under other settings. */
export const override = (agent: Blueprint, overrides: Overrides): Blueprint => {
  const { model, outputSchema } = overrides
  const changed = {
    ...agent,
    ...Object.fromEntries(Object.entries(overrides).filter(([, value]) => value !== undefined))
  }
  checkNumbers(agent.name, changed)
  if (outputSchema && agent.definitions.has(answerTool))
    throw new DeclarationError(agent.name, `outputSchema needs the name "${answerTool}"; rename that tool.`)
  // A whole id names its own provider.
  const { provider: _, ...withoutProvider } = changed
  return {
    ...(model?.includes(":") ? withoutProvider : changed),
    output: outputSchema ? makeOutput(outputSchema) : agent.output
  }
}

export const makeBlueprint = (name: string, settings: AgentSettings): Blueprint => {
  checkName(name)
  checkNumbers(name, settings)
  const {
    capabilities = [],
    requireApproval = [],
    exempt = [],
    trustedSources = [],
    untrustedTextMayCall = []
  } = settings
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

  const formerNames = new Map(toolsets.flatMap(({ formerNames = [] }) => [...formerNames]))
  if (settings.trust !== undefined && settings.trust !== "strict") throw refuse('trust must be "strict", or left out.')
  const isServer = (entry: string) => !definitions.has(entry) && namespaces.includes(namespaceOf(entry))
  const trustedServers = trustedSources.filter(isServer).map(namespaceOf)
  const trustedTools = trustedSources.filter((entry) => entry !== attachments && !isServer(entry))
  for (const entry of [...requireApproval, ...exempt, ...untrustedTextMayCall, ...trustedTools]) {
    if (definitions.has(entry) || namespaces.some((namespace) => entry.startsWith(namespace))) {
      const offered = (!definitions.has(entry) && formerNames.get(entry)) || fitName(entry)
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
  for (const entry of settings.toolSearch?.always ?? []) {
    if (!definitions.has(entry) && !namespaces.some((namespace) => entry.startsWith(namespace)))
      throw refuse(`toolSearch.always names "${entry}", which is no tool; correct or remove it.`)
  }

  const agent: Blueprint = {
    ...settings,
    name,
    capabilities,
    toolsets,
    definitions,
    namespaces,
    isGated: (tool) => requireApproval.includes(tool.name) || (tool.destructive && !exempt.includes(tool.name)),
    trusts: (source) => trustedSources.includes(source) || trustedServers.some((start) => source.startsWith(start)),
    signals: makeSignals(),
    output: undefined,
    modelTimeoutMillis: Duration.toMillis(settings.modelTimeout ?? "5 minutes")
  }
  return settings.outputSchema ? override(agent, { outputSchema: settings.outputSchema }) : agent
}
