import type { LanguageModelV4 } from "@ai-sdk/provider"
import type { LanguageModel } from "effect/ai/LanguageModel"
import type { ModelName, ProviderName } from "effect/ai/Model"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Redacted from "effect/Redacted"
import { bridge } from "./internal/bridge.ts"
import { configuredId, parseId, readApiKey, readBaseUrl } from "./internal/configuration.ts"
import { ModelConfigError } from "./ModelConfigError.ts"

/** What a model provides: itself, and the names that it goes by. */
export type Services = LanguageModel | ProviderName | ModelName

/** Values to use in place of the provider's environment variables. */
export interface Options {
  readonly apiKey?: string | Redacted.Redacted<string> | undefined
  readonly baseUrl?: string | undefined
}

/** The services of {@link layer} as a value, for a model that is chosen at run time. It makes no request. */
export const make: (id: string, options?: Options) => Effect.Effect<Context.Context<Services>, ModelConfigError> =
  Effect.fnUntraced(function* (id: string, options: Options = {}) {
    const { name, provider, modelId } = yield* parseId(id)
    const apiKey = yield* readApiKey(provider, options.apiKey)
    const baseURL = yield* readBaseUrl(provider, options.baseUrl)
    const create = yield* Effect.tryPromise({
      try: provider.load,
      catch: (cause) =>
        new ModelConfigError({
          message: `The ${name} provider could not load its package; run \`npm install @ai-sdk/${name}\`. (${cause})`
        })
    })
    const model = create({ baseURL, ...(apiKey !== undefined && { apiKey }) })(modelId)
    return yield* bridge(model, apiKey)
  })

/**
 * The model that `id` names: `anthropic:<model>`, `openai:<model>`, `google:<model>` or `openai-compatible:<model>`.
 * Its key and base URL are read through `Config`, and its `@ai-sdk` package is loaded when the Layer is built.
 */
export const layer = (id: string, options?: Options): Layer.Layer<Services, ModelConfigError> =>
  Layer.effectContext(make(id, options))

/** The model that the `MODEL` variable names. */
export const layerConfig: Layer.Layer<Services, ModelConfigError> = Layer.effectContext(
  Effect.flatMap(configuredId, (id) => make(id))
)

/** Any AI SDK model, such as `bedrock("...")`. Its `ProviderName` is the model's `provider` up to the first dot. */
export const fromAiSdk = (model: LanguageModelV4): Layer.Layer<Services> => Layer.effectContext(bridge(model))
