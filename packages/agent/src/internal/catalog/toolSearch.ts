import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Tool, type ToolDefinition } from "effect-spec-agents/tools"
import type { Blueprint } from "../blueprint/blueprint.ts"
import { makeRanking } from "./ranking.ts"
import type { Transcript, Turn } from "../conversation/transcript.ts"
import { mostFound, mostTools } from "./toolLimits.ts"

/** The tools that a run is offered, and those of them that the model is shown. */
export interface Catalog {
  /** Being shown grants nothing, so a call may name any of these. */
  readonly tools: ReadonlyMap<string, Tool.Tool>
  /** Gives the way to ask, before each step of one run, what is shown. */
  readonly shownIn: (transcript: Transcript) => () => ReadonlyArray<ToolDefinition>
  readonly instructions?: string
}

export const searchName = "search_tools"

const isFinding = Schema.is(Schema.Struct({ tools: Schema.Array(Schema.Struct({ name: Schema.String })) }))

const searchTool = (name: string, tools: ReadonlyArray<ToolDefinition>): Tool.Tool => {
  let rank: ((query: string) => ReadonlyArray<ToolDefinition>) | undefined
  return Tool.make(name, {
    description: "Find tools by what they do. Those that it finds are yours to call from then on.",
    parameters: { query: Schema.String.annotate({ description: "A few keywords, or a tool's name." }) },
    readOnly: true,
    trust: "trusted",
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

/** The tools that a turn found or called. The best find comes last. */
const mentionedIn = ({ calls }: Turn): ReadonlyArray<string> =>
  calls.flatMap(({ name, result }) =>
    name.startsWith(searchName) && isFinding(result?.value)
      ? [name, ...result.value.tools.map((tool) => tool.name).toReversed()]
      : name
  )

/** The tools that the conversation found or called, in the order of their last mention. */
export const mentionsOf = ({ turns, summary, summarized }: Transcript): ReadonlyArray<string> => {
  const all = [...(summary?.mentioned ?? []), ...turns.slice(summarized).flatMap(mentionedIn)]
  return [...new Set(all.toReversed())].toReversed()
}

/**
 * Shows every tool while they fit in a request. Past that, it shows a search tool and what was found with it. That is
 * read from the stored calls and kept with each summary, so it outlasts a pause, a crash and a summary.
 */
export const makeCatalog = (agent: Blueprint, offered: ReadonlyArray<Tool.Tool>): Catalog => {
  const { above = mostTools, always = [] } = agent.toolSearch ?? {}
  const answer = agent.output ? [agent.output.tool] : []
  const room = Math.max(above, mostTools) - answer.length
  const tools = new Map(offered.map((tool) => [tool.name, tool]))
  if (offered.length <= Math.min(above, room)) {
    const all = [...offered, ...answer]
    return { tools, shownIn: () => () => all }
  }

  let search = searchName
  while (tools.has(search)) search += "_"
  const pinned = [searchTool(search, offered), ...offered.filter((tool) => always.includes(tool.name))]
  const places = new Map(offered.flatMap(({ name }, place) => (always.includes(name) ? [] : [[name, place]])))
  return {
    tools: tools.set(search, pinned[0]!),
    instructions: `You have more tools than you are shown. Look for one with ${search} before you say that you cannot do something.`,
    shownIn: (transcript) => {
      const { turns } = transcript
      /** Places in the catalog, in the order of their last mention. */
      const mentioned = new Set<number>()
      let read = 0
      return () => {
        // Before a step, no turn can change any more.
        for (const name of read === 0 ? mentionsOf(transcript) : turns.slice(read).flatMap(mentionedIn)) {
          const place = places.get(name)
          if (place === undefined) continue
          mentioned.delete(place)
          mentioned.add(place)
        }
        read = turns.length
        // In the catalog's order, so that calling a tool does not spoil the provider's cache.
        const recent = [...mentioned].slice(pinned.length - room).sort((a, b) => a - b)
        return [...pinned, ...recent.map((place) => offered[place]!), ...answer]
      }
    }
  }
}
