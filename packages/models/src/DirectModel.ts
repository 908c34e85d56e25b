import * as AiError from "effect/ai/AiError"
import * as LanguageModel from "effect/ai/LanguageModel"
import type * as Prompt from "effect/ai/Prompt"
import * as Response from "effect/ai/Response"
import { CurrentSpanTransformer } from "effect/ai/Telemetry"
import type * as Tool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Queue from "effect/Queue"
import { TracerEnabled } from "effect/References"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { ModelSettings } from "./ModelSettings.ts"

/** A request whose caller reads and runs the tool calls itself. */
export interface Request {
  readonly prompt: Prompt.Prompt
  readonly tools: ReadonlyArray<Tool.Any>
  readonly settings: ModelSettings
}

export type Part = Response.StreamPart<Record<string, Tool.Any>>

/** What `LanguageModel.make` takes, but that `streamText` is handed its settings and gives each part to `emit`. */
export interface Provider extends Omit<Parameters<typeof LanguageModel.make>[0], "streamText"> {
  readonly streamText: (
    options: LanguageModel.ProviderOptions,
    settings: ModelSettings,
    emit: (part: Response.StreamPartEncoded) => void
  ) => Effect.Effect<void, AiError.AiError>
}

type Ask = (request: Request, receive: (part: Part) => void) => Effect.Effect<void, AiError.AiError>

const AnyCall = Response.ToolCallPart("", Schema.Unknown).mapFields((fields) => ({ ...fields, name: Schema.String }))

/** Checks a part as `LanguageModel` does, which builds its decoder anew for each set of tools. A call may name any tool. */
const decodePart = Schema.decodeUnknownResult(Schema.Union([AnyCall, Response.StreamPart(Toolkit.empty)]))

const blankDeltas = {
  "text-delta": Response.makePart("text-delta", { id: "", delta: "" }),
  "reasoning-delta": Response.makePart("reasoning-delta", { id: "", delta: "" }),
  "tool-params-delta": Response.makePart("tool-params-delta", { id: "", delta: "" })
}

/** A reply is nearly all deltas that hold two strings and nothing else, and those need no decoding. */
const toPart = (part: Response.StreamPartEncoded): Result.Result<Part, Schema.SchemaError> => {
  const isDelta = part.type === "text-delta" || part.type === "reasoning-delta" || part.type === "tool-params-delta"
  return isDelta && typeof part.id === "string" && typeof part.delta === "string" && part.metadata === undefined
    ? Result.succeed({ ...blankDeltas[part.type], id: part.id, delta: part.delta, metadata: {} })
    : decodePart(part)
}

const malformed = (error: Schema.SchemaError) =>
  AiError.make({
    module: "LanguageModel",
    method: "streamText",
    reason: AiError.InvalidOutputError.fromSchemaError(error)
  })

// By identity, so that a copy of a model with another `streamText` is asked through that.
const direct = new WeakMap<LanguageModel.LanguageModel, Ask>()

/** A `LanguageModel` like any other, which `ask` can also reach without a Stream or Effect's handling of toolkits. */
export const make: (provider: Provider) => Effect.Effect<LanguageModel.LanguageModel> = Effect.fnUntraced(
  function* (provider) {
    const model = yield* LanguageModel.make({
      ...provider,
      streamText: (options) =>
        Stream.callback((queue) =>
          ModelSettings.use((settings) =>
            provider.streamText(options, settings, (part) => Queue.offerUnsafe(queue, part))
          ).pipe(Effect.andThen(Queue.end(queue)))
        )
    })
    if (Option.isSome(yield* Effect.serviceOption(CurrentSpanTransformer))) return model
    const span = yield* Effect.provideService(Effect.makeSpan("LanguageModel.streamText"), TracerEnabled, false)
    direct.set(model, ({ prompt, tools, settings }, receive) => {
      const options: LanguageModel.ProviderOptions = {
        prompt,
        tools,
        toolChoice: tools.length > 0 ? "auto" : "none",
        toolCallValidation: "deferred",
        responseFormat: { type: "text" },
        span,
        previousResponseId: undefined,
        incrementalPrompt: undefined
      }
      let fault: Schema.SchemaError | undefined
      const replied = provider.streamText(options, settings, (encoded) => {
        if (fault) return
        const part = toPart(encoded)
        if (Result.isSuccess(part)) receive(part.success)
        else fault = part.failure
      })
      return Effect.flatMap(replied, () => (fault ? malformed(fault) : Effect.void))
    })
    return model
  }
)

const throughEffect = (model: LanguageModel.LanguageModel, { prompt, tools, settings }: Request) =>
  model
    .streamText({
      prompt,
      toolkit: {
        tools: Object.fromEntries(tools.map((tool) => [tool.name, tool])),
        handle: () => Effect.die("The caller runs the tools.")
      },
      disableToolCallResolution: true,
      toolCallValidation: "deferred"
    })
    .pipe(
      Stream.takeUntil(({ type }) => type === "error"),
      Stream.provideService(ModelSettings, settings),
      // Effect's own span would export the provider's error, which may quote the request.
      Stream.provideService(TracerEnabled, false)
    ) as Stream.Stream<Part, AiError.AiError>

/**
 * Gives `receive` each part of any model's reply as it arrives. One from `make` is asked directly, unless one of
 * Effect's transformers is to see it.
 */
export const ask = (
  model: LanguageModel.LanguageModel,
  request: Request,
  receive: (part: Part) => void
): Effect.Effect<void, AiError.AiError> =>
  Effect.contextWith((context: Context.Context<never>) => {
    const isWatched =
      Context.getOrUndefined(context, LanguageModel.CurrentProviderTransformer) ??
      Context.getOrUndefined(context, CurrentSpanTransformer)
    return (
      (isWatched ? undefined : direct.get(model))?.(request, receive) ??
      Stream.runForEachArray(throughEffect(model, request), (parts) => Effect.sync(() => parts.forEach(receive)))
    )
  })
