import type * as Prompt from "effect/ai/Prompt"
import type { ToolDefinition } from "effect-spec-agents/tools"
import type { Label } from "../../records/Exposure.ts"
import { attachments, type Blueprint } from "../blueprint/blueprint.ts"
import { partsOf, type ToolResult } from "../conversation/transcript.ts"
import { clean, isExposed, join, joinAll, onlyPrivate, untrustedFrom } from "./labels.ts"

// The label that each source of text gives it.

export type Giver = Pick<ToolDefinition, "name" | "trust" | "private" | "untrustedIn" | "redact">

const untrustedFields = (agent: Blueprint, tool: Giver, result: ToolResult, hasRun: boolean) => {
  if (agent.trusts(tool.name)) return []
  const [isStrict, isSpec] = [agent.trust === "strict" && tool.trust !== "trusted", tool.redact !== undefined]
  if (tool.trust === "untrusted" || (isStrict && !isSpec)) return hasRun ? [""] : []
  return tool.untrustedIn?.(result, isStrict) ?? []
}

/** The label of what a tool gave. Where it has not run, a refusal is in the app's own words. */
export const labelOfResult = (agent: Blueprint, tool: Giver, result: ToolResult, hasRun: boolean): Label => {
  const fields = untrustedFields(agent, tool, result, hasRun)
  const secrecy = tool.private ? onlyPrivate : clean
  return fields.length === 0
    ? secrecy
    : { ...untrustedFrom("tool", tool.name), ...secrecy, ...(!fields.includes("") && { fields }) }
}

/** The label of a prompt, whose text is untrusted only if it comes from something that is. */
export const labelOfPrompt = (agent: Blueprint, prompt: Prompt.MessageEncoded, inherited: Label = clean): Label => {
  const files = partsOf(prompt).filter((part) => part.type === "file")
  if (files.length === 0) return inherited
  const named = agent.trusts(attachments) ? [] : files.map(({ fileName = "" }) => untrustedFrom("attachment", fileName))
  const label = join(inherited, joinAll([onlyPrivate, ...named]))
  return isExposed(inherited) ? label : { ...label, fields: [] }
}
