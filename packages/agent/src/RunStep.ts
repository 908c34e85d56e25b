import * as Schema from "effect/Schema"

/** A call that a model asked for, with its secrets masked. */
export const StepCall = Schema.Struct({
  callId: Schema.String,
  tool: Schema.String,
  arguments: Schema.Json,
  /** Absent until the call has ended. */
  result: Schema.optionalKey(Schema.Json),
  isFailure: Schema.Boolean,
  /** The newest approval that it waited for. */
  approvalId: Schema.optionalKey(Schema.String),
  /** The run of the sub-agent that it called. */
  subRunId: Schema.optionalKey(Schema.String)
})
export type StepCall = typeof StepCall.Type

/** One answer of a model, with the calls that it asked for. */
export const RunStep = Schema.Struct({
  /** As `provider:model`. */
  model: Schema.String,
  reasoning: Schema.String,
  text: Schema.String,
  calls: Schema.Array(StepCall)
})
export type RunStep = typeof RunStep.Type
