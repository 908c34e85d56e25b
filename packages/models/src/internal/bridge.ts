import type * as Sdk from "@ai-sdk/provider"
import * as AiError from "effect/ai/AiError"
import * as LanguageModel from "effect/ai/LanguageModel"
import { ModelName, ProviderName } from "effect/ai/Model"
import type * as Response from "effect/ai/Response"
import * as Telemetry from "effect/ai/Telemetry"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as DirectModel from "../DirectModel.ts"
import { ModelSettings } from "../ModelSettings.ts"
import { toReason } from "./failure.ts"
import { codecTransformer, toCallOptions } from "./request.ts"
import { toParts, toStreamParts } from "./response.ts"
import { makeSplitter } from "./thinkTags.ts"

type Options = LanguageModel.ProviderOptions

// Until `fail` sorts them, failures are whatever the SDK threw.
const thrown = (error: unknown) => error

const logWarnings = (warnings: ReadonlyArray<Sdk.SharedV4Warning>) =>
  Effect.forEach(warnings, (warning) => Effect.logWarning("The model's provider warns:", warning), { discard: true })

const ensureFinished = (reason: Sdk.LanguageModelV4FinishReason | undefined) =>
  reason === undefined || reason.unified === "interrupted" || reason.unified === "error"
    ? Effect.fail(`The reply ended before it was complete (${reason?.raw ?? "no finish reason"}).`)
    : Effect.void

/** An AI SDK model as Effect's `LanguageModel`, with its names. It never retries, and keeps `apiKey` out of errors. */
export const bridge: (
  model: Sdk.LanguageModelV4,
  provider: string,
  apiKey?: string
) => Effect.Effect<Context.Context<LanguageModel.LanguageModel | ProviderName | ModelName>> = Effect.fnUntraced(
  function* (model, provider, apiKey = "") {
    // Local servers take placeholders such as "x" or "ollama", and blanking those would garble every message.
    const redact = (text: string) => (apiKey.length < 8 ? text : text.replaceAll(apiKey, "<redacted>"))

    const fail = (method: string) => (error: unknown) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) =>
        Effect.fail(AiError.make({ module: provider, method, reason: toReason(error, now, redact) }))
      )

    /** The request is aborted when the scope closes. */
    const prepare = Effect.fnUntraced(function* (options: Options, settings: ModelSettings) {
      Telemetry.addGenAIAnnotations(options.span, {
        provider: { name: provider },
        operation: { name: "chat" },
        request: { model: model.modelId, temperature: settings.temperature, maxTokens: settings.maxTokens }
      })
      const call = yield* Effect.try({
        try: () => toCallOptions({ provider, name: model.modelId }, options, settings),
        catch: (cause) => new AiError.InvalidRequestError({ description: String(cause) })
      })
      return { ...call, abortSignal: yield* Effect.abortSignal }
    })

    const generateText = Effect.fnUntraced(
      function* (options: Options) {
        const call = yield* prepare(options, yield* ModelSettings)
        const result = yield* Effect.tryPromise({ try: () => model.doGenerate(call), catch: thrown })
        yield* logWarnings(result.warnings)
        yield* ensureFinished(result.finishReason)
        return yield* Effect.try({ try: () => toParts(result, options), catch: thrown })
      },
      Effect.scoped,
      Effect.catch(fail("generateText"))
    )

    const streamText = Effect.fnUntraced(
      function* (options: Options, settings: ModelSettings, emit: (part: Response.StreamPartEncoded) => void) {
        const call = yield* prepare(options, settings)
        const { stream } = yield* Effect.tryPromise({ try: () => model.doStream(call), catch: thrown })
        const reader = stream.getReader()
        const warnings: Array<Sdk.SharedV4Warning> = []
        yield* Effect.addFinalizer(() =>
          Effect.andThen(Effect.ignore(Effect.tryPromise(() => reader.cancel())), logWarnings(warnings))
        )
        const read = async (signal: AbortSignal) => {
          let finishReason: Sdk.LanguageModelV4FinishReason | undefined
          const split = makeSplitter()
          while (true) {
            const { done, value: part } = await reader.read()
            if (done || signal.aborted) return finishReason
            if (part.type === "error") throw part.error
            if (part.type === "stream-start") warnings.push(...part.warnings)
            if (part.type === "finish") finishReason = part.finishReason
            for (const converted of split(part).flatMap((part) => toStreamParts(part, options))) emit(converted)
          }
        }
        yield* ensureFinished(yield* Effect.tryPromise({ try: read, catch: thrown }))
      },
      Effect.scoped,
      Effect.catch(fail("streamText"))
    )

    const service = yield* DirectModel.make({ generateText, streamText, codecTransformer })
    return Context.make(LanguageModel.LanguageModel, service).pipe(
      Context.add(ProviderName, provider),
      Context.add(ModelName, model.modelId)
    )
  }
)
