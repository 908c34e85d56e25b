import type * as Sdk from "@ai-sdk/provider"
import * as LanguageModel from "effect/ai/LanguageModel"
import * as Tool from "effect/ai/Tool"
import * as Schema from "effect/Schema"
import type { ModelSettings, ReasoningEffort } from "../ModelSettings.ts"
import { toSdkPrompt } from "./prompt.ts"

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

/**
 * Spends Anthropic's four marks on the tools, the instructions, the end of the history and the end of the previous
 * request, which a round of many calls would push beyond the cache's look-back.
 */
const markForCache = (tools: ReadonlyArray<Sdk.LanguageModelV4FunctionTool>, prompt: Sdk.LanguageModelV4Prompt) => {
  const instructions = prompt.findLast(({ role }) => role === "system")
  const inputs = prompt.filter(({ role }) => role === "user" || role === "tool")
  for (const marked of [tools.at(-1), instructions, ...inputs.slice(-2)]) {
    if (marked === undefined) continue
    const own = marked.providerOptions
    marked.providerOptions = { ...own, anthropic: { cacheControl: { type: "ephemeral" }, ...own?.anthropic } }
  }
}

const effortFor = (budgetTokens: number): ReasoningEffort =>
  budgetTokens <= 2048 ? "low" : budgetTokens <= 8192 ? "medium" : "high"

/** Anthropic and Gemini take a budget, the former none under 1,024. Gemini keeps its thoughts to itself unless asked. */
const thinkingOptions = (reasoning: ModelSettings["reasoning"]): Sdk.SharedV4ProviderOptions => {
  if (reasoning === undefined || reasoning === "none") return {}
  if (typeof reasoning === "string") return { google: { thinkingConfig: { includeThoughts: true } } }
  return {
    anthropic: { thinking: { type: "enabled", budgetTokens: Math.max(1024, reasoning.budgetTokens) } },
    google: { thinkingConfig: { includeThoughts: true, thinkingBudget: reasoning.budgetTokens } }
  }
}

/** One call, as the AI SDK takes it. Each provider reads only the options under its own name. */
export const toCallOptions = (
  options: LanguageModel.ProviderOptions,
  { enableCache, maxTokens, reasoning, temperature }: ModelSettings
): Sdk.LanguageModelV4CallOptions => {
  const { responseFormat: format, toolChoice } = options
  const prompt = toSdkPrompt(options.prompt)
  const tools = options.tools.map(toTool)
  if (enableCache) markForCache(tools, prompt)
  return {
    prompt,
    ...(tools.length > 0 && { tools, toolChoice: toToolChoice(toolChoice) }),
    ...(temperature !== undefined && { temperature }),
    ...(maxTokens !== undefined && { maxOutputTokens: maxTokens }),
    ...(reasoning !== undefined && {
      reasoning: typeof reasoning === "string" ? reasoning : effortFor(reasoning.budgetTokens)
    }),
    ...(format.type === "json" && {
      responseFormat: { type: "json", name: format.objectName, schema: codecTransformer(format.schema).jsonSchema }
    }),
    // Strict mode refuses optional properties. With `store`, OpenAI would keep the conversation and replay it by id.
    providerOptions: {
      ...thinkingOptions(reasoning),
      openai: { store: false, strictJsonSchema: false },
      ...(format.type === "json" && { openaiCompatible: { strictJsonSchema: false } })
    }
  }
}
