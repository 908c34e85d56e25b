import * as Response from "effect/ai/Response"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as Stream from "effect/Stream"
import type { Declaration } from "effect-spec-agents"
import { Tool, type ToolDefinition } from "effect-spec-agents/tools"
import { adapt, Arguments, atField, isStandard } from "#kernel"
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
  /** Wraps the model from inside all other capabilities. */
  readonly capability: Capability
  /** Decodes an answer. It fails with what to tell the model. */
  readonly read: (text: string) => Effect.Effect<{ readonly value: unknown; readonly json: Schema.Json }, string>
}

const isAnswer = (part: ModelPart) => part.type === "tool-call" && part.name === answerTool

/** Gives an answer as the JSON that the tool declares, whatever form it came in. */
type Normalize = (text: string) => Effect.Effect<string>

/** An answer beside other calls was written without their results, and is dropped. Alone, it replaces the text. */
const settle = Effect.fnUntraced(function* (parts: ReadonlyArray<ModelPart>, normalize: Normalize) {
  const calls = parts.filter((part) => part.type === "tool-call")
  if (!calls.every(isAnswer)) return parts.filter((part) => !isAnswer(part))
  const text = parts.map((part) => (part.type === "text-delta" ? part.delta : "")).join("")
  const params = calls.at(-1)?.params
  const called = typeof params === "string" ? params.trim() || "{}" : JSON.stringify(params)
  const delta = yield* normalize(calls.length > 0 ? called : text)
  if (calls.length === 0 && delta === text) return parts
  return [
    Response.makePart("text-start", { id: answerTool }),
    Response.makePart("text-delta", { id: answerTool, delta }),
    Response.makePart("text-end", { id: answerTool })
  ]
})

/** Holds a reply's text and calls until it ends, and then gives its answer as JSON text. */
const answerAsText = (reply: ModelReply, normalize: Normalize): ModelReply =>
  Stream.mapAccumEffect(
    reply,
    (): Array<ModelPart> => [],
    (held, part): Effect.Effect<readonly [Array<ModelPart>, ReadonlyArray<ModelPart>]> => {
      if (part.type === "finish") {
        const settled = settle(held, part.reason === "length" ? Effect.succeed : normalize)
        return Effect.map(settled, (parts) => [[], [...parts, part]])
      }
      if (!/^(text|tool)-/.test(part.type)) return Effect.succeed([held, [part]])
      held.push(part)
      return Effect.succeed([held, []])
    }
  )

const fenced = /^```(?:json)?([^]*)```$/i

export const makeOutput = (declared: Schema.Codec<unknown, unknown> | Declaration.Standard): Output => {
  const { outline: schema, parse } = isStandard(declared)
    ? adapt("outputSchema", declared, "input")
    : { outline: declared }
  // A tool takes an object, so anything else is put in one.
  const isObject = SchemaAST.isObjects(SchemaAST.toEncoded(Schema.toCodecJson(schema).ast))
  const parameters: Schema.Codec<unknown, unknown> = isObject ? schema : Schema.Struct({ value: schema })
  const unwrap = <A>(whole: A) => (isObject ? whole : (whole as { readonly value: A }).value)
  const input = Arguments.make("outputSchema", parameters, {
    parse: isObject ? parse : parse && atField("value", parse)
  })
  const normalize: Normalize = Effect.fnUntraced(function* (text) {
    const readings = readingsOf(text, answerTool, isObject)
    for (const reading of readings) if (yield* Effect.isSuccess(input.decode(reading))) return reading
    // So that the model is told what is wrong with its object, and not that the words around it are no JSON.
    return (isObject && readings[0]) || text
  })
  const again = `Call ${answerTool} with your whole answer.`
  return {
    tool: Tool.make(answerTool, {
      description: "Give your answer. This ends your turn.",
      parameters,
      readOnly: true,
      handler: () => Effect.void
    }),
    instructions: `When you have your answer, give it by calling ${answerTool}, with no other call beside it.`,
    capability: {
      wrapModelCall: (next, request) =>
        request.purpose === "step" ? answerAsText(next(request), normalize) : next(request)
    },
    read: (text) =>
      text.trim() === ""
        ? Effect.fail(again)
        : input.decode(text.trim().replace(fenced, "$1")).pipe(
            Effect.flatMap(({ value, json }) =>
              Effect.map(json, (json) => ({ value: unwrap(value), json: unwrap<Schema.Json>(json) }))
            ),
            Effect.mapError(({ message }) => `That answer does not fit the schema. ${message} ${again}`)
          )
  }
}
