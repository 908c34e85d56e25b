import { LanguageModel } from "effect/ai/LanguageModel"
import { ModelName, ProviderName } from "effect/ai/Model"
import * as Config from "effect/Config"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { ModelConfigError } from "effect-spec-agents/models"
import { ModelResolver } from "../ModelResolver.ts"
import type { Blueprint } from "./blueprint.ts"

export interface Model {
  readonly service: LanguageModel
  readonly provider: string
  readonly name: string
}

const modelIn = (context: Context.Context<never>): Model => ({
  service: Context.getUnsafe(context, LanguageModel),
  provider: Context.getOrUndefined(context, ProviderName) ?? "unknown",
  name: Context.getOrUndefined(context, ModelName) ?? "unknown"
})

const configured = Effect.orElseSucceed(Config.String("MODEL"), () => "")

/** The agent's own model, with what it leaves unsaid taken from the app's. */
export const chooseModel: (blueprint: Blueprint) => Effect.Effect<Model, ModelConfigError> = Effect.fnUntraced(
  function* ({ name, provider, model }) {
    const context = yield* Effect.context<never>()
    if (provider === undefined && model === undefined) return modelIn(context)
    const resolve = yield* ModelResolver
    if (model !== undefined && (provider !== undefined || model.includes(":"))) {
      return modelIn(yield* resolve(provider === undefined ? model : `${provider}:${model}`))
    }

    const provided = Context.getOrUndefined(context, ProviderName)
    const fallback = provided ? `${provided}:${Context.getOrUndefined(context, ModelName)}` : (yield* configured).trim()
    const [defaultProvider] = fallback.split(":")
    if (!defaultProvider || (provider !== undefined && provider !== defaultProvider)) {
      const missing = model === undefined ? `no model of ${provider}` : `no provider for "${model}"`
      return yield* new ModelConfigError({
        message: `${name}: there is ${missing}; set model: "provider:model", or set MODEL.`
      })
    }
    return modelIn(yield* resolve(model === undefined ? fallback : `${defaultProvider}:${model}`))
  }
)
