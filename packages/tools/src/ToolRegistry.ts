import type { JsonSchema } from "effect/JsonSchema"
import { frontEndKeys } from "#kernel"
import type { Tool, ToolCategory, ToolDefinition } from "./ToolContract.ts"
import type { ToolSelection } from "./ToolSelection.ts"
import * as Toolset from "./Toolset.ts"

/** A tool as a UI lists it. It is plain JSON. */
export interface CatalogEntry {
  readonly name: string
  readonly description: string
  readonly summary?: string
  readonly confirm?: string
  readonly category?: ToolCategory
  readonly readOnly: boolean
  readonly destructive: boolean
  readonly idempotent: boolean
  /** With `x-destructive`, `x-category`, `x-confirm` and `x-summary`, which a model is not sent. */
  readonly inputSchema: JsonSchema
  readonly outputSchema?: JsonSchema
}

/** An immutable collection of tools and toolsets, with one name each. An agent takes it as a toolset. */
export interface ToolRegistry<out R = never> extends Toolset.Toolset<R> {
  /** The tools that are known outside a run, in order. */
  readonly catalog: ReadonlyArray<CatalogEntry>
  readonly categories: ReadonlyArray<ToolCategory>
  readonly get: (name: string) => ToolDefinition<R> | undefined
  readonly merge: <const More extends ReadonlyArray<Member>>(...more: More) => ToolRegistry<R | NeedsOf<More[number]>>
  readonly subset: (tools: ToolSelection) => ToolRegistry<R>
  readonly byCategory: (...categories: ReadonlyArray<ToolCategory>) => ToolRegistry<R>
}

type Member = Tool<unknown> | Toolset.Toolset<unknown>
type NeedsOf<M> = M extends Tool<infer R> ? R : Toolset.Needs<M>

/** Describes tools for a UI. */
const catalogOf = (tools: ReadonlyArray<ToolDefinition<unknown>>): ReadonlyArray<CatalogEntry> =>
  tools.map(({ name, description, summary, confirm, category, outputSchema, ...tool }) => ({
    name,
    description,
    ...(summary !== undefined && { summary }),
    ...(confirm !== undefined && { confirm }),
    ...(category !== undefined && { category }),
    readOnly: tool.readOnly,
    destructive: tool.destructive,
    idempotent: tool.idempotent,
    inputSchema: { ...tool.inputSchema, ...frontEndKeys({ ...tool, summary, confirm, category }) },
    ...(outputSchema && { outputSchema })
  }))

const from = (toolset: Toolset.Toolset<unknown>): ToolRegistry<never> => {
  const { definitions } = toolset
  const byName = new Map(definitions.map((tool) => [tool.name, tool]))
  const subset = (tools: ToolSelection) => from(Toolset.filtered(tools, toolset))
  const registry: ToolRegistry<unknown> = {
    ...toolset,
    catalog: catalogOf(definitions),
    categories: [...new Set(definitions.flatMap(({ category }) => category ?? []))],
    get: (name) => byName.get(name),
    merge: (...more) => make(toolset, ...more),
    subset,
    byCategory: (...categories) => subset(({ category }) => category !== undefined && categories.includes(category))
  }
  return registry as ToolRegistry<never>
}

/** Gathers tools and toolsets. It throws if two tools share a name. */
export const make = <const Members extends ReadonlyArray<Member>>(
  ...members: Members
): NoInfer<ToolRegistry<NeedsOf<Members[number]>>> => {
  const toolsets = members.map((member) => ("mount" in member ? member : Toolset.make(member.name, [member])))
  return from({ ...Toolset.combined(...toolsets), id: "registry" })
}
