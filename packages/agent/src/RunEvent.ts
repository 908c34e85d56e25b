import * as Schema from "effect/Schema"
import * as Tuple from "effect/Tuple"
import type { ProgressReport } from "effect-spec-agents"
import { Usage } from "effect-spec-agents/tools"
import { Time } from "./records/Time.ts"
import { PendingApproval, Run, RunFailure } from "./Run.ts"

/** When a piece of work began and ended. */
export class Timing extends Schema.Opaque<Timing>()(
  Schema.Struct({
    startedAt: Time,
    endedAt: Time
  })
) {}

/** One attempt at a model call, once it is over. It has a `finishReason` or an `error`. */
export const ModelSpan = Schema.Struct({
  ...Timing.fields,
  type: Schema.Literal("model_span"),
  step: Schema.Int,
  purpose: Schema.Literals(["step", "summary"]),
  provider: Schema.String,
  model: Schema.String,
  firstOutputAt: Schema.optionalKey(Time),
  usage: Usage,
  finishReason: Schema.optionalKey(Schema.String),
  error: Schema.optionalKey(RunFailure),
  /** The status of the provider's refusal. */
  httpStatus: Schema.optionalKey(Schema.Int)
})
export type ModelSpan = typeof ModelSpan.Type

/** It is kept as the tool gave it, so a `total` of `NaN` must not make the run's events unreadable. */
const Report: Schema.Codec<ProgressReport> = Schema.Any

const event = <const Type extends string, const Fields extends Schema.Struct.Fields>(type: Type, fields: Fields) =>
  Schema.Struct({ type: Schema.Literal(type), ...fields })

const call = { callId: Schema.String, tool: Schema.String }

const RunEventBody = Schema.Union([
  // Release 0.1 stored no `startedAt`.
  event("run_started", {
    runId: Schema.String,
    conversationId: Schema.String,
    resumed: Schema.Boolean,
    startedAt: Schema.optionalKey(Time)
  }),
  event("text_delta", { step: Schema.Int, delta: Schema.String }),
  event("reasoning_delta", { step: Schema.Int, delta: Schema.String }),
  // The attempt at this step failed: drop the text and reasoning received for it.
  event("step_discarded", { step: Schema.Int }),
  ModelSpan,
  // The run waits until `retryAt`, and then asks the same model again.
  event("model_retry", { step: Schema.Int, startedAt: Time, retryAt: Time }),
  // The step goes to the next model. Both are named as `provider:model`.
  event("model_fallback", { step: Schema.Int, from: Schema.String, to: Schema.String }),
  // From now on, the model gets a summary in place of the messages up to this `seq`.
  event("compacted", { through: Schema.Int }),
  event("tool_call", { ...call, arguments: Schema.Json }),
  event("progress", { callId: Schema.optionalKey(Schema.String), report: Report }),
  // `editedArguments` are those that an approver gave the call instead. `isPlanned`: it only added a step to the plan.
  event("tool_result", {
    ...call,
    result: Schema.Json,
    isFailure: Schema.Boolean,
    editedArguments: Schema.optionalKey(Schema.Json),
    isPlanned: Schema.optionalKey(Schema.Literal(true))
  }),
  // How long a call took, from its turn to its result, or until the run was stopped.
  event("tool_span", { ...call, ...Timing.fields }),
  event("approval_requested", { callId: Schema.String, approval: PendingApproval }),
  // The run ended or paused.
  event("run_finished", { run: Run })
])

/** What happened, before the run gives it a number. */
export type RunEventBody = typeof RunEventBody.Type

/** An event of a run. Ids rise within the run, and may skip. */
export const RunEvent = RunEventBody.mapMembers(Tuple.map(Schema.fieldsAssign({ id: Schema.Int })))
export type RunEvent = typeof RunEvent.Type
