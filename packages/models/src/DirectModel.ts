import type * as AiError from "effect/ai/AiError"
import * as LanguageModel from "effect/ai/LanguageModel"
import type * as Prompt from "effect/ai/Prompt"
import type * as Response from "effect/ai/Response"
import { CurrentSpanTransformer } from "effect/ai/Telemetry"
import type * as Tool from "effect/ai/Tool"
import * as Channel from "effect/Channel"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { TracerEnabled } from "effect/References"
import * as Stream from "effect/Stream"
import { decodeParts } from "./internal/parts.ts"
import { ModelSettings } from "./ModelSettings.ts"

/** A request whose caller reads and runs the tool calls itself. */
export interface Request {
  readonly prompt: Prompt.Prompt
  readonly tools: ReadonlyArray<Tool.Any>
  readonly settings: ModelSettings
}

export type Reply = Stream.Stream<Response.StreamPart<Record<string, Tool.Any>>, AiError.AiError>

/** What `LanguageModel.make` takes, but that `streamText` is handed its settings. */
export interface Provider extends Omit<Parameters<typeof LanguageModel.make>[0], "streamText"> {
  readonly streamText: (
    options: LanguageModel.ProviderOptions,
    settings: ModelSettings
  ) => Stream.Stream<Response.StreamPartEncoded, AiError.AiError>
}

// By identity, so that a copy of a model with another `streamText` is asked through that.
const direct = new WeakMap<LanguageModel.LanguageModel, (request: Request) => Reply>()

/** A `LanguageModel` like any other, which `stream` can also ask without Effect's handling of toolkits. */
export const make: (provider: Provider) => Effect.Effect<LanguageModel.LanguageModel> = Effect.fnUntraced(
  function* (provider) {
    const model = yield* LanguageModel.make({
      ...provider,
      streamText: (options) => Stream.unwrap(ModelSettings.useSync((given) => provider.streamText(options, given)))
    })
    if (Option.isSome(yield* Effect.serviceOption(CurrentSpanTransformer))) return model
    const span = yield* Effect.provideService(Effect.makeSpan("LanguageModel.streamText"), TracerEnabled, false)
    direct.set(model, ({ prompt, tools, settings }) => {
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
      return Stream.mapArrayEffect(provider.streamText(options, settings), decodeParts)
    })
    return model
  }
)

const throughEffect = (model: LanguageModel.LanguageModel, { prompt, tools, settings }: Request): Reply =>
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
      Stream.provideService(ModelSettings, settings),
      // Effect's own span would export the provider's error, which may quote the request.
      Stream.provideService(TracerEnabled, false)
    ) as Reply

/** Streams any model's reply. One from `make` is asked directly, unless one of Effect's transformers is to see it. */
export const stream = (model: LanguageModel.LanguageModel, request: Request): Reply => {
  const ask = direct.get(model)
  if (!ask) return throughEffect(model, request)
  return Stream.fromChannel(
    Channel.fromTransform((upstream, scope) =>
      Effect.contextWith((context: Context.Context<never>) => {
        const isWatched =
          Context.getOrUndefined(context, LanguageModel.CurrentProviderTransformer) ??
          Context.getOrUndefined(context, CurrentSpanTransformer)
        const reply = isWatched ? throughEffect(model, request) : ask(request)
        return Channel.toTransform(reply.channel)(upstream, scope)
      })
    )
  )
}
