import type { ToolDefinition } from "effect-spec-agents/tools"
import { openArguments } from "#tools"
import type { ApproverRight } from "../../records/Repositories.ts"
import type { Reviser } from "../approval/approvals.ts"

/** An agent, as far as deciding its approvals goes. */
export interface ApprovableAgent<R> {
  readonly name: string
  readonly tools: ReadonlyArray<ToolDefinition<R>>
  readonly namespaces?: ReadonlyArray<string>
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

/** A server's tool takes any object here, and checks it against its schema as it runs. */
export const reviserIn = <R>(
  agents: ReadonlyArray<ApprovableAgent<R>>,
  { agent, tool }: ApproverRight
): Reviser<R> | undefined =>
  agents
    .filter(({ name }) => name === agent)
    .map(
      ({ tools, namespaces }) =>
        tools.find(({ name }) => name === tool) ??
        (namespaces?.some((start) => tool.startsWith(start)) ? openArguments() : undefined)
    )
    .find(Boolean)
