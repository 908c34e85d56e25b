import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Tool, type ToolDefinition } from "effect-spec-agents/tools"
import type { Blueprint } from "./blueprint.ts"
import { makeRanking } from "./ranking.ts"
import type { Transcript } from "./transcript.ts"

/** The most tools that OpenAI takes in a request. */
export const mostTools = 128

export const mostFound = 8

/** The tools of a run, and those of them that the model is shown. */
export interface Catalog {
  /** Being shown grants nothing, so a call may name any of these. */
  readonly tools: ReadonlyMap<string, Tool.Tool>
  readonly shown: () => ReadonlyArray<Tool.Tool>
  readonly instructions?: string
}

const isFinding = Schema.is(Schema.Struct({ tools: Schema.Array(Schema.Struct({ name: Schema.String })) }))

const searchTool = (name: string, tools: ReadonlyArray<ToolDefinition>): Tool.Tool => {
  let rank: ((query: string) => ReadonlyArray<ToolDefinition>) | undefined
  return Tool.make(name, {
    description: "Find tools by what they do. Those that it finds are yours to call from then on.",
    parameters: { query: Schema.String.annotate({ description: "A few keywords, or a tool's name." }) },
    readOnly: true,
    handler: ({ query }) =>
      Effect.sync(() => {
        const found = (rank ??= makeRanking(tools))(query).slice(0, mostFound)
        return {
          tools: found.map(({ name, description }) => ({ name, description: description.slice(0, 200) })),
          ...(found.length === 0 && { hint: "No tool has those words. Try others." })
        }
      })
  })
}

/** The tools that the conversation found or called, in the order of their last mention. */
const mentioned = ({ turns }: Transcript, search: string): ReadonlySet<string> => {
  const names = new Set<string>()
  for (const { name, result } of turns.flatMap((turn) => turn.calls)) {
    const found = name === search && isFinding(result?.value) ? result.value.tools.toReversed() : [{ name }]
    for (const tool of found) {
      names.delete(tool.name)
      names.add(tool.name)
    }
  }
  return names
}

/**
 * Shows every tool while they fit in a request. Past that, it shows a search tool and what was found with it. That is
 * read from the stored calls, so it outlasts a pause, a crash and a summary.
 */
export const makeCatalog = (agent: Blueprint, offered: ReadonlyArray<Tool.Tool>, transcript: Transcript): Catalog => {
  const { above = mostTools, always = [] } = agent.toolSearch ?? {}
  const room = mostTools - (agent.output ? 1 : 0)
  const tools = new Map(offered.map((tool) => [tool.name, tool]))
  if (offered.length <= Math.min(above, room)) return { tools, shown: () => offered }

  let name = "search_tools"
  while (tools.has(name)) name += "_"
  const pinned = [searchTool(name, offered), ...offered.filter((tool) => always.includes(tool.name))]
  const rest = new Set(offered.map((tool) => tool.name).filter((name) => !always.includes(name)))
  return {
    tools: tools.set(name, pinned[0]!),
    instructions: `You have more tools than you are shown. Look for one with ${name} before you say that you cannot do something.`,
    shown: () => {
      const recent = new Set(
        [...mentioned(transcript, name)].filter((name) => rest.has(name)).slice(pinned.length - room)
      )
      // In the catalog's order, so that calling a tool does not spoil the provider's cache.
      return [...pinned, ...offered.filter((tool) => recent.has(tool.name))]
    }
  }
}
