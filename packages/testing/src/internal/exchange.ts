import type * as LanguageModel from "effect/ai/LanguageModel"
import * as Prompt from "effect/ai/Prompt"
import type * as Response from "effect/ai/Response"
import * as AiTool from "effect/ai/Tool"
import * as Effect from "effect/Effect"
import * as Base64 from "effect/encoding/Base64"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { ModelSettings } from "effect-spec-agents/models"

/** One request, and the parts of its reply. */
export interface Exchange {
  readonly request: Schema.Json
  readonly reply: ReadonlyArray<Schema.Json>
}

export const RecordingFile: Schema.Codec<
  { readonly recordingOf: string; readonly exchanges: ReadonlyArray<Exchange> },
  string
> = Schema.fromJsonString(
  Schema.Struct({
    recordingOf: Schema.String,
    exchanges: Schema.Array(Schema.Struct({ request: Schema.Json, reply: Schema.Array(Schema.Json) }))
  })
)

const toJson = (value: unknown, ignore: ReadonlyArray<RegExp> = []): Schema.Json =>
  JSON.parse(
    JSON.stringify(value, (_, each) => {
      if (each instanceof Uint8Array) return Base64.encode(each)
      if (typeof each !== "string") return each
      return ignore.reduce((text, pattern) => text.replaceAll(pattern, "<ignored>"), each)
    })
  )

/** An agent gives a call a random id where the model's is unfit, so calls are compared by their order. */
const numberCalls = (messages: ReadonlyArray<Prompt.MessageEncoded>) => {
  const numbers = new Map<string, number>()
  const numbered = (part: Prompt.PartEncoded) => {
    if (part.type !== "tool-call" && part.type !== "tool-result") return part
    if (!numbers.has(part.id)) numbers.set(part.id, numbers.size + 1)
    return { ...part, id: numbers.get(part.id) }
  }
  return messages.map((message) =>
    typeof message.content === "string" ? message : { ...message, content: message.content.map(numbered) }
  )
}

/** All that a reply depends on. `model` is the id that an agent named, if it named one. */
export const requestOf: (
  options: LanguageModel.ProviderOptions,
  how: { readonly model: string | undefined; readonly streamed: boolean; readonly ignore: ReadonlyArray<RegExp> }
) => Effect.Effect<Schema.Json> = Effect.fnUntraced(function* (options, { ignore, ...how }) {
  if (options.responseFormat.type === "json")
    return yield* Effect.die(new TypeError("A recording cannot hold generateObject; script that reply instead."))
  const messages = numberCalls((yield* Effect.orDie(Schema.encodeEffect(Prompt.Prompt)(options.prompt))).content)
  const tools = options.tools.map((tool) => ({
    name: tool.name,
    description: tool.description,
    parameters: AiTool.getJsonSchema(tool)
  }))
  const everywhere = ignore.map((pattern) => new RegExp(pattern, `${pattern.flags.replace("g", "")}g`))
  return toJson({ ...how, settings: yield* ModelSettings, toolChoice: options.toolChoice, tools, messages }, everywhere)
})

/** A reply's part as it is kept. What tells of the HTTP exchange, where a credential could be, is left out. */
export const keptOf = (part: Response.AnyPart): ReadonlyArray<Schema.Json> =>
  part.type === "response-metadata" || part.type === "error"
    ? []
    : [toJson(Object.fromEntries(Object.entries(part).filter(([key]) => key !== "response" && !key.startsWith("~"))))]

const isRequest = Schema.is(
  Schema.Struct({
    settings: Schema.JsonObject,
    messages: Schema.Array(Schema.Struct({ content: Schema.Union([Schema.String, Schema.Array(Schema.JsonObject)]) }))
  })
)

/**
 * A request without what the loop fits to the real model, and a replay cannot know: the output limit, and how much of
 * its earlier reasoning the provider still takes.
 */
export const comparable = (request: Schema.Json): unknown => {
  if (!isRequest(request)) return request
  const fixed = (part: Schema.JsonObject) => (part["type"] === "reasoning" ? [] : { ...part, options: undefined })
  return {
    ...(request as object),
    settings: { ...request.settings, maxTokens: undefined },
    messages: request.messages.map(({ content, ...message }) => ({
      ...message,
      content: typeof content === "string" ? content : content.flatMap(fixed)
    }))
  }
}

/** The first place where two requests differ, in words. */
export const difference = (was: unknown, now: unknown, path = "request"): string | undefined => {
  if (Predicate.isObjectOrArray(was) && Predicate.isObjectOrArray(now)) {
    for (const key of new Set([...Object.keys(was), ...Object.keys(now)])) {
      const found = difference(Reflect.get(was, key), Reflect.get(now, key), `${path}.${key}`)
      if (found) return found
    }
    return undefined
  }
  if (was === now) return undefined
  const [before, after] = [JSON.stringify(was) ?? "absent", JSON.stringify(now) ?? "absent"]
  let same = 0
  while (same < before.length && before[same] === after[same]) same++
  const around = (text: string) => (same > 60 ? "…" : "") + text.slice(Math.max(0, same - 60), same + 100)
  return `${path} was ${around(before)} and is now ${around(after)}`
}
