import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { Usage } from "effect-spec-agents/tools"
import { StepCall } from "#agent"

/** A row that is not as the reference calls leave it. One that is missing has no `actual`, and an extra one no `expected`. */
export const RowDifference = Schema.Struct({
  table: Schema.String,
  expected: Schema.optionalKey(Schema.JsonObject),
  actual: Schema.optionalKey(Schema.JsonObject)
})
export type RowDifference = typeof RowDifference.Type

/** What one grader made of a trial. */
export const Verdict = Schema.Struct({
  grader: Schema.String,
  passed: Schema.Boolean,
  /** Why it failed, or the judge's reasons. */
  message: Schema.optionalKey(Schema.String),
  /** The model that judged. Without one, the verdict was computed. */
  judgedBy: Schema.optionalKey(Schema.String),
  differences: Schema.optionalKey(Schema.Array(RowDifference))
})
export type Verdict = typeof Verdict.Type

/** A call that the agent made, with its secrets masked. */
export const TrialCall = Schema.Struct({
  type: Schema.Literal("call"),
  ...Struct.pick(StepCall.fields, ["tool", "arguments", "result", "isFailure"]),
  /** Present if the call waited for a person. */
  approval: Schema.optionalKey(Schema.Literals(["approved", "denied"]))
})
export type TrialCall = typeof TrialCall.Type

/** One thing that was said, thought or done. */
export const TranscriptEntry = Schema.Union([
  Schema.Struct({ type: Schema.Literals(["user", "agent", "reasoning"]), text: Schema.String }),
  TrialCall
])
export type TranscriptEntry = typeof TranscriptEntry.Type

/** What some model calls used. `usd` is `null` if one of the models has no price. */
export const Cost = Schema.Struct({ usage: Usage, usd: Schema.NullOr(Schema.Finite) })
export type Cost = typeof Cost.Type

/** One attempt at one case. It is plain JSON. */
export const Trial = Schema.Struct({
  caseId: Schema.String,
  /** That of the case as it was then. */
  fingerprint: Schema.String,
  /** Counts from 0 within its case. */
  trial: Schema.Int,
  /** An `error`, such as a provider's outage, says nothing about the agent. */
  status: Schema.Literals(["passed", "failed", "error"]),
  /** The cause of an `error`. */
  error: Schema.optionalKey(Schema.String),
  verdicts: Schema.Array(Verdict),
  /** In order. The tool calls are the entries of type `call`. */
  transcript: Schema.Array(TranscriptEntry),
  /** The agent's models, as `provider:model`. */
  models: Schema.Array(Schema.String),
  /** How often the agent's model answered. */
  steps: Schema.Int,
  /** What the agent and its sub-agents used. */
  cost: Cost,
  /** What the simulated user and the judges used. */
  overhead: Cost,
  /** From the first prompt to the last reply. */
  durationMillis: Schema.Finite
})
export type Trial = typeof Trial.Type
