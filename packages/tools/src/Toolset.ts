import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { checkName } from "effect-spec-agents"
import type { RunInfo } from "./RunContext.ts"
import type { Tool, ToolDefinition, UserServices } from "./Tool.ts"

/** Gives the tools to offer in one run, in a fixed order. */
export type ToolsForRun<R> = (run: RunInfo) => Effect.Effect<ReadonlyArray<Tool<R>>, never, R | UserServices>

/** A source of tools. */
export interface Toolset<out R = never> {
  readonly id: string
  /** Every tool that it may offer. Clashes and approval policies are checked against these when an agent is built. */
  readonly definitions: ReadonlyArray<ToolDefinition<R>>
  /** Sets up what its runs share. It runs once, without a principal, and its Scope closes with the store. */
  readonly mount: Effect.Effect<ToolsForRun<R>, never, R | Scope>
}

/** A toolset that always offers these tools. */
export const make = <R = never>(id: string, tools: ReadonlyArray<Tool<R>>): NoInfer<Toolset<R>> => ({
  id,
  definitions: tools,
  mount: Effect.succeed(() => Effect.succeed(tools))
})

/** Offers the same tools as `prefix` plus their names. Their gates go with them, and policies use the new names. */
export const prefixed = <R>(prefix: string, toolset: Toolset<R>): NoInfer<Toolset<R>> => {
  const rename = <T extends ToolDefinition<R>>(tool: T): T => ({ ...tool, name: prefix + tool.name })
  const definitions = toolset.definitions.map(rename)
  for (const { name } of definitions) checkName(name)
  return {
    id: toolset.id,
    definitions,
    mount: Effect.map(toolset.mount, (toolsFor) => (run) => Effect.map(toolsFor(run), (tools) => tools.map(rename)))
  }
}
