import type { ToolDefinition } from "effect-spec-agents/tools"
import type { ApproverRight } from "../../records/Repositories.ts"

/** An agent, as far as deciding its approvals goes. */
export interface ApprovableAgent<R> {
  readonly name: string
  readonly tools: ReadonlyArray<ToolDefinition<R>>
  readonly reviserOf?: (tool: string) => ToolDefinition<R>["revise"] | undefined
}

/** What `AgentTool` adds to a tool. It is a plain field, so it follows the tool through renaming and wrapping. */
export interface Delegating<R> {
  readonly subAgent?: ApprovableAgent<R>
}

/** These agents, and those that are their tools at any depth. */
export const withSubAgents = <R>(agents: ReadonlyArray<ApprovableAgent<R>>): ReadonlyArray<ApprovableAgent<R>> => {
  const all = new Set(agents)
  for (const { tools } of all) {
    for (const { subAgent } of tools as ReadonlyArray<Delegating<R>>) if (subAgent) all.add(subAgent)
  }
  return [...all]
}

export const reviserIn = <R>(
  agents: ReadonlyArray<ApprovableAgent<R>>,
  { agent, tool }: ApproverRight
): ToolDefinition<R>["revise"] | undefined =>
  agents
    .filter(({ name }) => name === agent)
    .map(({ tools, reviserOf }) => tools.find(({ name }) => name === tool)?.revise ?? reviserOf?.(tool))
    .find(Boolean)
