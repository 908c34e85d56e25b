import type { LanguageModelV4 } from "@ai-sdk/provider"
import type { LanguageModel } from "effect/ai/LanguageModel"
import type { ModelName, ProviderName } from "effect/ai/Model"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Redacted from "effect/Redacted"
import { DeclarationError } from "effect-spec-agents"
import { bridge } from "./internal/bridge.ts"
import { readApiKey, readBaseUrl, refuse, requireVariable } from "./internal/configuration.ts"
import { providerFetch } from "./internal/fetch.ts"
import { providers } from "./internal/providers.ts"
import { ModelConfigError } from "./ModelConfigError.ts"

/** What a model provides: itself, and the names that it goes by. */
export type Services = LanguageModel | ProviderName | ModelName

/** Values to use in place of the provider's environment variables. */
export interface Options {
  readonly apiKey?: string | Redacted.Redacted<string> | undefined
  readonly baseUrl?: string | undefined
}

type MakeModel = (modelId: string) => LanguageModelV4

// A key for each provider, so that their Layers add up however they are composed.
const keyOf = (name: string) => Context.Service<never, MakeModel>(`effect-spec-agents/Provider/${name}`)

/**
 * The app's own providers, each an AI SDK provider under the name that model ids use for it. One may replace a built-in
 * provider. They bring their own keys and addresses.
 *
 * ```ts
 * Models.layerProviders({ together: createTogetherAI({ apiKey }) })
 * ```
 */
export const layerProviders = (given: Readonly<Record<string, MakeModel>>): Layer.Layer<never> => {
  const contexts = Object.entries(given).map(([name, makeModel]) => {
    if (!/^[\w.-]+$/.test(name))
      throw new DeclarationError(
        name,
        "a provider's name takes letters, digits, dots, dashes and underscores; rename it."
      )
    return Context.make(keyOf(name.toLowerCase()), makeModel)
  })
  return Layer.succeedContext(Context.mergeAll(...contexts))
}

const idForm = `"provider:model", such as "anthropic:claude-sonnet-5-5". The providers are ${[...providers.keys()].join(", ")}`

/** The services of {@link layer} as a value, for a model that is chosen at run time. It makes no request. */
export const make: (id: string, options?: Options) => Effect.Effect<Context.Context<Services>, ModelConfigError> =
  Effect.fnUntraced(function* (id: string, options: Options = {}) {
    const [prefix = "", ...rest] = id.split(":")
    const [name, modelId] = [prefix.trim().toLowerCase(), rest.join(":").trim()]
    const subject = `Model ${JSON.stringify(id.trim())}`
    if (name === "" || modelId === "") return yield* refuse(`${subject} is malformed; write it as ${idForm}.`)
    const unusable = (cause: unknown) => new ModelConfigError({ message: `${subject} cannot be set up. ${cause}` })

    const makeModel = Context.getOrUndefined(yield* Effect.context<never>(), keyOf(name))
    if (makeModel) return yield* bridge(yield* Effect.try({ try: () => makeModel(modelId), catch: unusable }), name)

    const provider = providers.get(name)
    if (provider === undefined) {
      const cure = `write it as ${idForm}. For another, provide Models.layerProviders to this model's Layer.`
      return yield* refuse(`${subject} has the unknown provider "${name}"; ${cure}`)
    }
    const apiKey = yield* readApiKey(provider.keyVariable, options.apiKey)
    if (apiKey === undefined && !provider.keyIsOptional)
      return yield* refuse(`${provider.keyVariable} is not set; set it to your API key.`)
    const baseURL = yield* readBaseUrl(provider, options.baseUrl)
    const connection = { ...(apiKey && { apiKey }), ...(baseURL && { baseURL }), fetch: providerFetch }
    // The packages throw for a setting that they cannot use.
    return yield* bridge(yield* Effect.catchDefect(provider.open(connection, modelId), unusable), name, apiKey)
  })

/**
 * The model that `id` names: `"provider:model"`, such as `"anthropic:claude-sonnet-5-5"`. Its key and base URL are read
 * through `Config`, and its AI SDK package is loaded when the Layer is built.
 *
 * ```ts
 * Support.handle("Where is my order?").pipe(Effect.provide(Models.layer("anthropic:claude-sonnet-5-5")))
 * ```
 */
export const layer = (id: string, options?: Options): Layer.Layer<Services, ModelConfigError> =>
  Layer.effectContext(make(id, options))

/**
 * The model that the `MODEL` variable names, as `provider:model`.
 *
 * ```ts
 * Support.handle("Where is my order?").pipe(Effect.provide(Models.layerConfig))
 * ```
 */
export const layerConfig: Layer.Layer<Services, ModelConfigError> = Layer.effectContext(
  Effect.flatMap(requireVariable("MODEL", idForm), (id) => make(id))
)

/**
 * Any AI SDK model, such as `bedrock("...")`. Its `ProviderName` is the model's `provider` up to the first dot.
 *
 * ```ts
 * const ModelLive = Models.fromAiSdk(bedrock(modelId))
 * ```
 */
export const fromAiSdk = (model: LanguageModelV4): Layer.Layer<Services> =>
  Layer.effectContext(bridge(model, model.provider.replace(/\..*/, "")))
