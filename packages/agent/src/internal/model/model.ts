import { LanguageModel } from "effect/ai/LanguageModel"
import { ModelName, ProviderName } from "effect/ai/Model"
import * as Config from "effect/Config"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { ModelConfigError } from "effect-spec-agents/models"
import { ModelResolver } from "../../ModelResolver.ts"
import type { Blueprint } from "../blueprint/blueprint.ts"
import { fallbackIds } from "./modelChoices.ts"

export interface Model {
  readonly service: LanguageModel
  readonly provider: string
  readonly name: string
  /** Those that are asked, in order, when it fails. */
  readonly fallbacks?: ReadonlyArray<Model>
}

const modelIn = (context: Context.Context<never>): Model => ({
  service: Context.getUnsafe(context, LanguageModel),
  provider: Context.getOrUndefined(context, ProviderName) ?? "unknown",
  name: Context.getOrUndefined(context, ModelName) ?? "unknown"
})

const configured = Effect.orElseSucceed(Config.String("MODEL"), () => "")

const idOf = (
  provider: string | undefined,
  model: string | undefined,
  defaults: ReadonlyArray<string | undefined>
): string | undefined => {
  if (model === undefined) return defaults.find((id) => id?.startsWith(`${provider}:`))
  if (provider === undefined ? model.includes(":") : model.startsWith(`${provider}:`)) return model
  const chosen = provider ?? defaults.find(Boolean)?.split(":")[0]
  return chosen ? `${chosen}:${model}` : undefined
}

/** The agent's own model, with what it leaves unsaid taken from the app's. */
const ownModel: (blueprint: Blueprint) => Effect.Effect<Model, ModelConfigError> = Effect.fnUntraced(function* ({
  name,
  provider,
  model
}) {
  const context = yield* Effect.context<never>()
  if (provider === undefined && model === undefined) return modelIn(context)
  const providerName = Context.getOrUndefined(context, ProviderName)
  const provided = providerName && `${providerName}:${Context.getOrUndefined(context, ModelName)}`
  const id = idOf(provider, model, [provided, (yield* configured).trim()])
  if (id === undefined) {
    const missing = model === undefined ? `no model of ${provider}` : `no provider for "${model}"`
    return yield* new ModelConfigError({
      message: `${name}: there is ${missing}; set model: "provider:model", or set MODEL.`
    })
  }
  // The app's own Layer may have a key or base URL that the environment lacks.
  return modelIn(id === provided ? context : yield* (yield* ModelResolver)(id))
})

const fallbacksOf = Effect.fnUntraced(function* (agent: Blueprint) {
  const refuse = ({ message }: Error) => new ModelConfigError({ message: `${agent.name}, fallback: ${message}` })
  const ids = yield* Effect.mapError(fallbackIds(agent), refuse)
  const resolve = yield* ModelResolver
  return (yield* Effect.mapError(
    Effect.forEach(ids, (id) => resolve(id)),
    refuse
  )).map(modelIn)
})

/** The agent's model and its fallbacks. One that lacks its key is refused now, and not on the day when it is needed. */
export const chooseModel = (blueprint: Blueprint): Effect.Effect<Model, ModelConfigError> =>
  blueprint.fallback === undefined
    ? ownModel(blueprint)
    : Effect.zipWith(ownModel(blueprint), fallbacksOf(blueprint), (model, fallbacks) => ({ fallbacks, ...model }))
