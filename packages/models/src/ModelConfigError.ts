import * as Schema from "effect/Schema"

/** A model cannot be set up: its id, key, base URL or provider package is missing or wrong. The message gives the cure. */
export class ModelConfigError extends Schema.TaggedError<ModelConfigError>()("ModelConfigError", {
  message: Schema.String
}) {}
