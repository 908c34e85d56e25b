import * as Effect from "effect/Effect"
import type { Capability } from "effect-spec-agents/agent"
import { takesSecrets } from "#tools"

// A secret argument reaches the model in a prompt or a result, before anything marks it, and the model may repeat it in
// any spelling. So where a tool takes one, nothing is shown but masked arguments.

export const withheld = "[withheld]"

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
