import * as Response from "effect/ai/Response"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as Stream from "effect/Stream"
import { Arguments } from "effect-spec-agents"
import { Tool, type ToolDefinition } from "effect-spec-agents/tools"
import type { Capability, ModelPart, ModelReply } from "../../Capability.ts"
import { readingsOf } from "./answerForms.ts"

// Not every provider takes a response format beside tools, and all take one more tool. A call of that tool becomes the
// reply's text before the app's capabilities see it, so whatever guards, caches or stores an answer does so for this one too.

export const answerTool = "final_answer"

/** An `outputSchema`, compiled. */
export interface Output {
  /** Declared to the model, and never run. */
  readonly tool: ToolDefinition
  readonly instructions: string
  /** Decodes an answer. It fails with what to tell the model. */
  readonly read: (text: string) => Effect.Effect<{ readonly value: unknown; readonly json: Schema.Json }, string>
}

export const makeOutput = (schema: Schema.Codec<unknown, unknown>): Output => {
  // A tool takes an object, so anything else is put in one.
  const isObject = SchemaAST.isObjects(SchemaAST.toEncoded(Schema.toCodecJson(schema).ast))
  const parameters: Schema.Codec<unknown, unknown> = isObject ? schema : Schema.Struct({ value: schema })
  const unwrap = <A>(whole: A) => (isObject ? whole : (whole as { readonly value: A }).value)
  const input = Arguments.make("outputSchema", parameters)
  const decode = (reading: string) =>
    Effect.flatMap(input.decode(reading), ({ value, json }) =>
      Effect.map(json, (json) => ({ value: unwrap(value), json: unwrap<Schema.Json>(json) }))
    )
  const again = `Call ${answerTool} with your whole answer.`
  return {
    tool: Tool.make(answerTool, {
      description: "Give your answer. This ends your turn.",
      parameters,
      readOnly: true,
      handler: () => Effect.void
    }),
    instructions: `When you have your answer, give it by calling ${answerTool}, with no other call beside it.`,
    read: Effect.fnUntraced(function* (text) {
      let problem = ""
      for (const reading of readingsOf(text, answerTool, isObject)) {
        const decoded = yield* Effect.result(decode(reading))
        if (Result.isSuccess(decoded)) return decoded.success
        problem ||= `That answer does not fit the schema. ${decoded.failure.message} `
      }
      return yield* Effect.fail(problem + again)
    })
  }
}

const isAnswer = (part: ModelPart) => part.type === "tool-call" && part.name === answerTool

/** An answer beside other calls was written without their results, and is dropped. Alone, it replaces the text. */
const settle = (parts: ReadonlyArray<ModelPart>): ReadonlyArray<ModelPart> => {
  const calls = parts.filter((part) => part.type === "tool-call")
  if (calls.length === 0 || !calls.every(isAnswer)) return parts.filter((part) => !isAnswer(part))
  const { params } = calls.at(-1)!
  const delta = typeof params === "string" ? params.trim() || "{}" : JSON.stringify(params)
  return [
    Response.makePart("text-start", { id: answerTool }),
    Response.makePart("text-delta", { id: answerTool, delta }),
    Response.makePart("text-end", { id: answerTool })
  ]
}

/** Holds a reply's text and calls until it ends, and then gives a call of the answer tool as text. */
const answerAsText = (reply: ModelReply): ModelReply =>
  Stream.mapAccum(
    reply,
    (): Array<ModelPart> => [],
    (held, part) => {
      if (part.type === "finish") return [[], [...settle(held), part]]
      if (!/^(text|tool)-/.test(part.type)) return [held, [part]]
      held.push(part)
      return [held, []]
    }
  )

export const answering: Capability = {
  wrapModelCall: (next, request) => (request.purpose === "step" ? answerAsText(next(request)) : next(request))
}
