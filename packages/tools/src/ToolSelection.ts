import { DeclarationError } from "effect-spec-agents"
import { nearestNames } from "#kernel"
import type { ToolDefinition } from "./ToolContract.ts"

/** Some tools: all of them, those with these names, or those that pass a test. */
export type ToolSelection = "all" | ReadonlyArray<string> | ((tool: ToolDefinition<unknown>) => boolean)

type Source = {
  readonly id: string
  readonly definitions: ReadonlyArray<ToolDefinition<unknown>>
  readonly namespaces?: ReadonlyArray<string> | undefined
  readonly formerNames?: ReadonlyMap<string, string> | undefined
}

const includes = (selection: ToolSelection, tool: ToolDefinition<unknown>): boolean =>
  selection === "all" || (typeof selection === "function" ? selection(tool) : selection.includes(tool.name))

/** Throws if the selection has a name that the toolset can never offer. */
const check = (selection: ToolSelection, { id, definitions, namespaces = [], formerNames }: Source): void => {
  const known = new Set(definitions.map(({ name }) => name))
  for (const name of typeof selection === "object" ? selection : []) {
    const offered = known.has(name) ? undefined : formerNames?.get(name)
    if (offered) throw new DeclarationError(id, `"${name}" is offered as "${offered}"; use that.`)
    if (known.has(name) || namespaces.some((namespace) => name.startsWith(namespace))) continue
    const [nearest] = nearestNames(name, [...known, ...namespaces.map((namespace) => namespace + name)], 1)
    throw new DeclarationError(
      id,
      `it has no tool "${name}"; ${nearest ? `did you mean "${nearest}"?` : "drop the name."}`
    )
  }
}

export const ToolSelection: { readonly includes: typeof includes; readonly check: typeof check } = { includes, check }
