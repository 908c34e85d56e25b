import type { AiError } from "effect/ai/AiError"
import * as LanguageModel from "effect/ai/LanguageModel"
import { ModelName, ProviderName } from "effect/ai/Model"
import type * as Prompt from "effect/ai/Prompt"
import type * as Response from "effect/ai/Response"
import * as AiTool from "effect/ai/Tool"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { JsonSchema } from "effect/JsonSchema"
import * as Layer from "effect/Layer"
import { DirectModel, type Models, ModelSettings } from "effect-spec-agents/models"
import { ModelResolver } from "#agent"

export interface ScriptedCall {
  readonly name: string
  /** A string is sent as it is, so it can be malformed. */
  readonly arguments?: unknown
  readonly id?: string | undefined
}

/** One reply. A bare string is its text. */
export type ScriptedReply =
  | string
  | {
      /** An array is streamed piece by piece. */
      readonly text?: string | ReadonlyArray<string>
      readonly reasoning?: string | undefined
      readonly calls?: ReadonlyArray<ScriptedCall>
      /** `"length"` cuts the reply off, and `"none"` ends the stream with no reason at all. */
      readonly finish?: Response.FinishReason | "none"
      readonly usage?: { readonly inputTokens?: number; readonly outputTokens?: number }
      /** Fails the stream with this, after the text and calls. */
      readonly error?: AiError
    }

/** What the model was asked. */
export interface ScriptedRequest {
  readonly instructions: string
  /** The history, without the instructions. */
  readonly messages: ReadonlyArray<Prompt.Message>
  /** The text of the newest prompt. */
  readonly prompt: string
  /** The results that the history ends in, if it does. */
  readonly results: ReadonlyArray<Pick<Prompt.ToolResultPart, "name" | "result" | "isFailure">>
  readonly tools: ReadonlyArray<{
    readonly name: string
    readonly description: string | undefined
    readonly parameters: JsonSchema
  }>
  readonly settings: ModelSettings
}

export type ScriptedTurn = (
  request: ScriptedRequest,
  index: number
) => ScriptedReply | Effect.Effect<ScriptedReply, AiError>

/** The replies in order, or one function that gives them all. */
export type Script = ReadonlyArray<ScriptedReply | ScriptedTurn> | ScriptedTurn

/** A stand-in for a model. Its provider and its model are both named `scripted`. */
export interface ScriptedModel {
  /** It also answers for agents that name a model of their own. */
  readonly layer: Layer.Layer<Models.Services>
  /** The requests so far, or the newest `keep` of them. */
  readonly requests: ReadonlyArray<ScriptedRequest>
}

// An agent sends the same list at each step.
const described = new WeakMap<LanguageModel.ProviderOptions["tools"], ScriptedRequest["tools"]>()

const describe = (tool: AiTool.Any) => ({
  name: tool.name,
  description: tool.description,
  parameters: AiTool.getJsonSchema(tool)
})

const requestOf = ({ prompt, tools }: LanguageModel.ProviderOptions, settings: ModelSettings): ScriptedRequest => {
  const messages: Array<Prompt.Message> = []
  let instructions: string | undefined
  let asked: Prompt.UserMessage | undefined
  for (const message of prompt.content) {
    if (message.role !== "system") messages.push(message)
    else instructions = instructions === undefined ? message.content : `${instructions}\n\n${message.content}`
    if (message.role === "user") asked = message
  }
  const last = messages.at(-1)
  return {
    instructions: instructions ?? "",
    messages,
    prompt: asked?.content.reduce((text, part) => (part.type === "text" ? text + part.text : text), "") ?? "",
    results: (last?.role === "tool" ? last.content : [])
      .filter((part) => part.type === "tool-result")
      .map(({ name, result, isFailure }) => ({ name, result, isFailure })),
    tools: described.get(tools) ?? described.set(tools, tools.map(describe)).get(tools)!,
    settings
  }
}

type Emit = (part: Response.StreamPartEncoded) => void

const sayBlock = (id: "text" | "reasoning", content: string | ReadonlyArray<string> | undefined, emit: Emit) => {
  const deltas = typeof content === "string" ? [content] : content
  if (!deltas?.length) return
  const type = id === "text" ? "text-delta" : "reasoning-delta"
  emit({ type: id === "text" ? "text-start" : "reasoning-start", id })
  for (const delta of deltas) emit({ type, id, delta })
  emit({ type: id === "text" ? "text-end" : "reasoning-end", id })
}

const say = (reply: ScriptedReply, index: number, emit: Emit): Effect.Effect<void, AiError> => {
  const {
    text,
    reasoning,
    calls = [],
    finish = calls.length > 0 ? "tool-calls" : "stop",
    usage = {},
    error
  } = typeof reply === "string" ? { text: reply } : reply
  sayBlock("reasoning", reasoning, emit)
  sayBlock("text", text, emit)
  calls.forEach(({ name, arguments: params = {}, id }, at) =>
    emit({ type: "tool-call", id: id ?? `call_${index}_${at}`, name, params })
  )
  if (error) return Effect.fail(error)
  const tokens = { inputTokens: { total: usage.inputTokens ?? 0 }, outputTokens: { total: usage.outputTokens ?? 0 } }
  if (finish !== "none") emit({ type: "finish", reason: finish, usage: tokens })
  return Effect.void
}

/** Folds a stream's parts into those of a whole reply. */
const whole = (parts: ReadonlyArray<Response.StreamPartEncoded>): Array<Response.PartEncoded> =>
  parts.flatMap((part): ReadonlyArray<Response.PartEncoded> => {
    if (part.type === "text-delta") return [{ type: "text", text: part.delta }]
    if (part.type === "reasoning-delta") return [{ type: "reasoning", text: part.delta }]
    return part.type === "tool-call" || part.type === "finish" ? [part] : []
  })

/**
 * A model that says what its script says, for any number of turns. Asking past the end of a list is a defect. It keeps
 * every request unless `keep` says how many: set that in a server that runs for long.
 *
 * ```ts
 * const model = scriptedModel([{ calls: [{ name: "list_orders" }] }, ({ results }) => `Found ${results.length}.`])
 * ```
 */
export const scriptedModel = (script: Script, { keep = Infinity }: { readonly keep?: number } = {}): ScriptedModel => {
  let asked = 0
  const requests: Array<ScriptedRequest> = []

  const reply: DirectModel.Provider["streamText"] = (options, settings, emit) =>
    Effect.suspend(() => {
      const request = requestOf(options, settings)
      const index = asked++
      if (keep > 0 && requests.push(request) > keep) requests.shift()
      const turn = typeof script === "function" ? script : script[index]
      if (turn === undefined)
        return Effect.die(new RangeError(`The scripted model has no turn ${index + 1}; add one to its script.`))
      const given = typeof turn === "function" ? turn(request, index) : turn
      return Effect.isEffect(given)
        ? Effect.flatMap(given, (reply) => say(reply, index, emit))
        : say(given, index, emit)
    })

  const services = DirectModel.make({
    streamText: reply,
    generateText: (options) =>
      ModelSettings.use((settings) => {
        const parts: Array<Response.StreamPartEncoded> = []
        return Effect.map(
          reply(options, settings, (part) => parts.push(part)),
          () => whole(parts)
        )
      })
  }).pipe(
    Effect.map((model) => {
      const context = Context.make(LanguageModel.LanguageModel, model).pipe(
        Context.add(ProviderName, "scripted"),
        Context.add(ModelName, "scripted")
      )
      return Context.add(context, ModelResolver, () => Effect.succeed(context))
    })
  )
  return { layer: Layer.effectContext(services), requests }
}
