import * as Prompt from "effect/ai/Prompt"

// A run converts its whole history before its first step, and Effect's constructors were most of what that cost. So
// each is called once, here, and what it gave is filled in for every message.

const blank = {
  text: Prompt.textPart({ text: "" }),
  call: Prompt.toolCallPart({ id: "", name: "", params: {}, providerExecuted: false }),
  result: Prompt.toolResultPart({ id: "", name: "", isFailure: false, result: null, providerExecuted: false }),
  user: Prompt.userMessage({ content: [] }),
  assistant: Prompt.assistantMessage({ content: [] }),
  tool: Prompt.toolMessage({ content: [] })
}

export const textPart = (text: string, options: Prompt.ProviderOptions = {}): Prompt.TextPart => ({
  ...blank.text,
  text,
  options
})

export const callPart = (
  id: string,
  name: string,
  params: unknown,
  options: Prompt.ProviderOptions
): Prompt.ToolCallPart => ({ ...blank.call, id, name, params, options })

export const resultPart = (id: string, name: string, result: unknown, isFailure: boolean): Prompt.ToolResultPart => ({
  ...blank.result,
  id,
  name,
  result,
  isFailure,
  options: {}
})

export const userMessage = (content: Prompt.UserMessage["content"]): Prompt.UserMessage => ({
  ...blank.user,
  content,
  options: {}
})

export const assistantMessage = (content: Prompt.AssistantMessage["content"]): Prompt.AssistantMessage => ({
  ...blank.assistant,
  content,
  options: {}
})

export const toolMessage = (content: Prompt.ToolMessage["content"]): Prompt.ToolMessage => ({
  ...blank.tool,
  content,
  options: {}
})
