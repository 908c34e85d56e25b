import type * as Prompt from "effect/ai/Prompt"

// As Effect's own constructors, for each turn of a history. Those spread first and add fields after, which on Node 20
// takes ten times as long and gives every object a shape of its own.

const partBrand: keyof Prompt.Part = "~effect/ai/Prompt/Part"
const messageBrand: keyof Prompt.Message = "~effect/ai/Prompt/Message"

export const makePart: typeof Prompt.makePart = (type, params) =>
  Object.assign({}, params, { [partBrand]: partBrand, type, options: params.options ?? {} }) as never

export const makeMessage: typeof Prompt.makeMessage = (role, params) =>
  Object.assign({}, params, { [messageBrand]: messageBrand, role, options: params.options ?? {} }) as never
