import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { Arguments, checkName } from "effect-spec-agents"
import type { RunInfo } from "./RunContext.ts"
import type { Tool, ToolDefinition, UserServices } from "./Tool.ts"

/** Gives the tools to offer in one run, in a fixed order. */
export type ToolsForRun<R> = (run: RunInfo) => Effect.Effect<ReadonlyArray<Tool<R>>, never, R | UserServices>

/** A source of tools. */
export interface Toolset<out R = never> {
  readonly id: string
  /** Every tool that it may offer. Clashes and approval policies are checked against these when an agent is built. */
  readonly definitions: ReadonlyArray<ToolDefinition<R>>
  /** What the names begin with of the tools that it learns of only in a run. An approval policy may name any such tool. */
  readonly namespaces?: ReadonlyArray<string> | undefined
  /** Sets up what its runs share. It runs once, without a principal, and its Scope closes with the store. */
  readonly mount: Effect.Effect<ToolsForRun<R>, never, R | Scope>
}

/** A toolset that always offers these tools. */
export const make = <R = never>(id: string, tools: ReadonlyArray<Tool<R>>): NoInfer<Toolset<R>> => ({
  id,
  definitions: tools,
  mount: Effect.succeed(() => Effect.succeed(tools))
})

/**
 * A name that every provider takes. One that had to be changed ends in a hash of what it was, so it neither clashes
 * with other names nor depends on them.
 */
export const fitName = (name: string): string => {
  const plain = name.replace(/[^\w-]/g, "_").replace(/^(?![A-Za-z_])/, "_")
  if (plain === name && name.length <= 64) return name
  // FNV-1a. Policies and stored approvals hold these names, so the hash must never change.
  const hash = new TextEncoder().encode(name).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 0x811c9dc5)
  return `${plain.slice(0, 55)}_${(hash >>> 0).toString(16).padStart(8, "0")}`
}

let anyObject: Arguments.Arguments<Schema.JsonObject> | undefined

/** Reads arguments whose schema is not at hand: any object within the `ArgumentLimits`. */
export const openArguments = (): Arguments.Arguments<Schema.JsonObject> =>
  (anyObject ??= Arguments.make("tool", Schema.Record(Schema.String, Schema.Json)))

/** Offers the same tools as `prefix` plus their names. Their gates go with them, and policies use the new names. */
export const prefixed = <R>(prefix: string, toolset: Toolset<R>): NoInfer<Toolset<R>> => {
  const rename = <T extends ToolDefinition<R>>(tool: T): T => ({ ...tool, name: fitName(prefix + tool.name) })
  const namespaces = toolset.namespaces?.map((namespace) => prefix + namespace)
  for (const { name } of toolset.definitions) checkName(prefix + name)
  for (const namespace of namespaces ?? []) checkName(namespace)
  return {
    id: toolset.id,
    definitions: toolset.definitions.map(rename),
    namespaces,
    mount: Effect.map(toolset.mount, (toolsFor) => (run) => Effect.map(toolsFor(run), (tools) => tools.map(rename)))
  }
}
