import { Config, Console, Effect, Layer, Option } from "effect"
import { Models } from "effect-spec-agents/models"
import * as Script from "./Script.ts"

export const modelName = Config.option(Config.String("MODEL"))

/** The model that `MODEL` names, or else the script. */
export const ModelLive = Layer.unwrap(
  Effect.gen(function* () {
    if (Option.isSome(yield* modelName)) return Models.layerConfig
    yield* Console.log("MODEL is not set, so a scripted model stands in. The specs and the database are real.")
    return Script.layer
  })
)

/** What the console suggests: the script's requests, unless there is a real model. */
export const suggestions = Option.isNone(Effect.runSync(modelName)) ? Script.suggestions : []
