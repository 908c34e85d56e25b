import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import { type ModelConfigError, Models } from "effect-spec-agents/models"

export type ResolveModel = (id: string) => Effect.Effect<Context.Context<Models.Services>, ModelConfigError>

/** Gives the model for an agent that names its own. A scripted model replaces it, so that no test reaches a provider. */
export const ModelResolver: Context.Reference<ResolveModel> = Context.Reference<ResolveModel>(
  "effect-spec-agents/ModelResolver",
  { defaultValue: () => Models.make }
)
