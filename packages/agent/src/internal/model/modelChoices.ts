import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import { ModelConfigError, type ModelSettings } from "effect-spec-agents/models"
import type { AgentSettings } from "../../AgentSettings.ts"

/** A model that an agent may ask, with the settings that it is asked under. */
export type ModelChoice = Pick<AgentSettings, keyof ModelSettings | "provider" | "model">

/** The ids of an agent's fallbacks. */
export const fallbackIds = ({
  fallback = []
}: AgentSettings): Effect.Effect<ReadonlyArray<string>, Config.ConfigError> =>
  Effect.map(Config.isConfig(fallback) ? fallback : Effect.succeed(fallback), (given) =>
    [given].flat().filter((id) => id.trim() !== "")
  )

/** An agent's own model, and then its fallbacks. */
export const modelChoices = (agent: AgentSettings): Effect.Effect<ReadonlyArray<ModelChoice>, ModelConfigError> => {
  const settings = Struct.pick(agent, ["temperature", "maxTokens", "reasoning", "enableCache", "providerOptions"])
  return Effect.mapBoth(fallbackIds(agent), {
    onSuccess: (ids) => [
      { ...settings, ...Struct.pick(agent, ["provider", "model"]) },
      ...ids.map((model) => ({ ...settings, model }))
    ],
    onFailure: ({ message }) => new ModelConfigError({ message: `Its fallback could not be read: ${message}` })
  })
}
