import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Capability } from "effect-spec-agents/agent"
import type { ToolDefinition } from "effect-spec-agents/tools"

// A secret argument reaches the model in a prompt or a result, before anything marks it, and the model may repeat it in
// any spelling. So where a tool takes one, nothing is shown but masked arguments.

type AnyTool = ToolDefinition<unknown> & { readonly subAgent?: { readonly tools: ReadonlyArray<AnyTool> } }

export const withheld = "[withheld]"

const passesSecretsOn = ({ subAgent }: AnyTool): boolean => subAgent?.tools.some(takesSecrets) ?? false

/** Only a tool with secrets masks a value that does not fit its schema. */
export const takesSecrets = (tool: AnyTool): boolean => tool.mask(0) !== 0 || passesSecretsOn(tool)

/** A sub-agent gets its secrets as plain text, in its prompt. */
export const shownArguments = (tool: AnyTool, args: unknown): Schema.Json =>
  passesSecretsOn(tool) ? withheld : tool.mask(args)

/** What content a capability may show. `instructions` adds none: it is where a capability learns of all the tools. */
export interface Disclosure extends Pick<Capability.Capability, "instructions"> {
  readonly showsText: (agent: string) => boolean
}

export const makeDisclosure = (content: boolean): Disclosure => {
  if (!content) return { showsText: () => false }
  // An agent stays here: a conversation remembers a tool that a later run is not offered.
  const secretive = new Set<string>()
  return {
    instructions: (tools, { agent }) =>
      Effect.sync(() => {
        if (!secretive.has(agent) && tools.some(takesSecrets)) secretive.add(agent)
        return ""
      }),
    showsText: (agent) => !secretive.has(agent)
  }
}
