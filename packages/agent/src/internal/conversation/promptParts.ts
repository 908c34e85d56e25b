import type * as Prompt from "effect/ai/Prompt"

// As Effect's own constructors, for each turn of a history. Those spread first and add fields after, which on Node 20
// takes ten times as long and gives every object a shape of its own.

const brand = "~effect/ai/Prompt/Part"

export const textPart = (text: string, options: Prompt.ProviderOptions): Prompt.TextPart => ({
  "~effect/ai/Prompt/Part": brand,
  type: "text",
  text,
  options
})

export const callPart = (
  id: string,
  name: string,
  params: unknown,
  options: Prompt.ProviderOptions
): Prompt.ToolCallPart => ({
  "~effect/ai/Prompt/Part": brand,
  type: "tool-call",
  id,
  name,
  params,
  providerExecuted: false,
  options
})

export const resultPart = (id: string, name: string, isFailure: boolean, result: unknown): Prompt.ToolResultPart => ({
  "~effect/ai/Prompt/Part": brand,
  type: "tool-result",
  id,
  name,
  isFailure,
  result,
  providerExecuted: false,
  options: {}
})

type MessageOf<Role> = Extract<Prompt.Message, { readonly role: Role }>

export const makeMessage = <Role extends Prompt.Message["role"]>(
  role: Role,
  content: MessageOf<Role>["content"]
): Prompt.Message =>
  ({ "~effect/ai/Prompt/Message": "~effect/ai/Prompt/Message", role, content, options: {} }) as Prompt.Message
