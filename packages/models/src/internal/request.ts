import type * as Sdk from "@ai-sdk/provider"
import * as LanguageModel from "effect/ai/LanguageModel"
import * as Tool from "effect/ai/Tool"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import type { ModelSettings } from "../ModelSettings.ts"
import { toSdkPrompt } from "./prompt.ts"
import { budgetOf, claudeVersion, effortOf, isClaudeBudget, type Named, thinkingOptions } from "./thinking.ts"

/** Models read and write a schema's JSON form, in which a `Date` is a string. */
export const codecTransformer: LanguageModel.CodecTransformer = (schema) =>
  LanguageModel.defaultCodecTransformer(Schema.toCodecJson(schema))

const toTool = (tool: Tool.Any): Sdk.LanguageModelV4FunctionTool => {
  if (Tool.isProviderDefined(tool)) {
    throw new Error(`${tool.name}: provider-defined tools are not supported; declare it with Tool.make.`)
  }
  const description = Tool.getDescription(tool)
  const strict = Tool.getStrictMode(tool)
  return {
    type: "function",
    name: tool.name,
    // OpenAI refuses parameters that lack `properties`.
    inputSchema: { properties: {}, ...Tool.getJsonSchema(tool, { transformer: codecTransformer }) },
    ...(description !== undefined && { description }),
    ...(strict !== undefined && { strict })
  }
}

// LanguageModel has already narrowed the tools to those of `oneOf`.
const toToolChoice = (choice: LanguageModel.ToolChoice<string>): Sdk.LanguageModelV4ToolChoice =>
  typeof choice === "string"
    ? { type: choice }
    : "tool" in choice
      ? { type: "tool", toolName: choice.tool }
      : { type: choice.mode ?? "auto" }

/** Bedrock caches for these models alone, and refuses a mark for the others. */
const takesCachePoints = ({ name }: Named): boolean => (claudeVersion(name) ?? 0) >= 3.7 || name.includes("amazon.nova")

/**
 * Spends Anthropic's four marks on the tools, the instructions, the end of the history and the end of the previous
 * request, which a round of many calls would push beyond the cache's look-back.
 */
const markForCache = (
  model: Named,
  tools: ReadonlyArray<Sdk.LanguageModelV4FunctionTool>,
  prompt: Sdk.LanguageModelV4Prompt
) => {
  const instructions = prompt.findLast(({ role }) => role === "system")
  const inputs = prompt.filter(({ role }) => role === "user" || role === "tool")
  for (const marked of [tools.at(-1), instructions, ...inputs.slice(-2)]) {
    if (marked === undefined) continue
    const own = marked.providerOptions
    marked.providerOptions = {
      ...own,
      anthropic: { cacheControl: { type: "ephemeral" }, ...own?.anthropic },
      ...(takesCachePoints(model) && { bedrock: { cachePoint: { type: "default" }, ...own?.bedrock } })
    }
  }
}

/** Mistral takes call ids of nine letters and digits only, and a history may hold another provider's. */
const renumberCalls = (prompt: Sdk.LanguageModelV4Prompt): void => {
  const ids = new Map<string, string>()
  for (const { content } of prompt) {
    for (const part of typeof content === "string" ? [] : content) {
      if (!("toolCallId" in part) || /^[A-Za-z0-9]{9}$/.test(part.toolCallId)) continue
      if (!ids.has(part.toolCallId)) ids.set(part.toolCallId, `c${String(ids.size).padStart(8, "0")}`)
      part.toolCallId = ids.get(part.toolCallId)!
    }
  }
}

/** A package reads the first of its names that has options, so the defaults go under whichever the app uses. */
const aliases: Readonly<Record<string, string>> = {
  azure: "openai",
  vertex: "google",
  googleVertex: "google",
  amazonBedrock: "bedrock"
}

const toProviderOptions = (
  model: Named,
  { reasoning, providerOptions = {} }: ModelSettings,
  isJson: boolean
): Sdk.SharedV4ProviderOptions => {
  const thinking = thinkingOptions(model, reasoning)
  // Strict mode refuses optional properties. With `store`, the vendor would keep the conversation and replay it by id.
  const defaults: Sdk.SharedV4ProviderOptions = {
    ...thinking,
    openai: { ...thinking["openai"], store: false, strictJsonSchema: false },
    xai: { store: false },
    ...(isJson &&
      Record.fromIterableWith(["openaiCompatible", "groq", "cerebras"], (name) => [name, { strictJsonSchema: false }]))
  }
  const given = Record.map(providerOptions, (options, name) => ({ ...defaults[aliases[name] ?? name], ...options }))
  return { ...defaults, ...(given as Sdk.SharedV4ProviderOptions) }
}

/** One call, as the AI SDK takes it. Each provider reads only the options under its own name. */
export const toCallOptions = (
  model: Named,
  options: LanguageModel.ProviderOptions,
  settings: ModelSettings
): Sdk.LanguageModelV4CallOptions => {
  const { enableCache, maxTokens, reasoning, temperature } = settings
  const { responseFormat: format, toolChoice } = options
  const prompt = toSdkPrompt(options.prompt)
  const tools = options.tools.map(toTool)
  if (model.provider === "mistral") renumberCalls(prompt)
  if (enableCache) markForCache(model, tools, prompt)
  return {
    prompt,
    ...(tools.length > 0 && { tools, toolChoice: toToolChoice(toolChoice) }),
    ...(temperature !== undefined && { temperature }),
    ...(maxTokens !== undefined && {
      maxOutputTokens: maxTokens + (isClaudeBudget(model, reasoning) ? 0 : budgetOf(reasoning))
    }),
    ...(reasoning !== undefined && { reasoning: effortOf(reasoning) }),
    ...(format.type === "json" && {
      responseFormat: { type: "json", name: format.objectName, schema: codecTransformer(format.schema).jsonSchema }
    }),
    providerOptions: toProviderOptions(model, settings, format.type === "json")
  }
}
