import * as Schema from "effect/Schema"
import { Usage } from "effect-spec-agents/tools"
import { ApprovalPreview } from "./records/ApprovalPreview.ts"
import { Exposure } from "./records/Exposure.ts"
import type { RunStep } from "./RunStep.ts"

/** How a run stops. `awaiting_approval` and `step_limit` can be resumed. */
export const RunEnding = Schema.Literals([
  "completed",
  "awaiting_approval",
  "step_limit",
  "truncated",
  "failed",
  "cancelled"
])
export type RunEnding = typeof RunEnding.Type

export const RunStatus = Schema.Literals(["running", ...RunEnding.literals])
export type RunStatus = typeof RunStatus.Type

/** Why a run or a model call failed. */
export const RunFailure = Schema.Struct({ code: Schema.String, message: Schema.String })

/** A call that waits for a person. */
export class PendingApproval extends Schema.Opaque<PendingApproval>()(
  Schema.Struct({
    id: Schema.String,
    tool: Schema.String,
    /** The decoded arguments that the call will run with, with its secrets masked. */
    arguments: Schema.JsonObject,
    summary: Schema.String,
    /** The tool's question to its approver. */
    confirm: Schema.optionalKey(Schema.String),
    /** It is for a plan, whose steps are in `preview` and cannot be changed. */
    isPlan: Schema.optionalKey(Schema.Boolean),
    /** What will change, as the run's owner may see it. */
    preview: Schema.optionalKey(ApprovalPreview),
    /** Set where the model had read untrusted text: why the call waits, and where each argument came from. */
    exposure: Schema.optionalKey(Exposure)
  })
) {}

/** One prompt and all that the agent did about it. */
export class Run extends Schema.Opaque<Run>()(
  Schema.Struct({
    runId: Schema.String,
    conversationId: Schema.String,
    status: RunStatus,
    /** The text of the last step. */
    text: Schema.String,
    /** The answer as JSON, where the run completed under an `outputSchema`. */
    output: Schema.optionalKey(Schema.Json),
    approvals: Schema.Array(PendingApproval),
    /** Staff have the conversation, so the agent said no more. */
    handedOver: Schema.optionalKey(Schema.Literal(true)),
    usage: Usage,
    error: Schema.optionalKey(RunFailure)
  })
) {}

/** A run as `handle`, `resume` and `Runs` give it. Events and HTTP answers leave the steps out. */
export interface RunWithSteps extends Run {
  /** Each answer of a model so far, with the model's name, its reasoning and its tool calls. */
  readonly steps: ReadonlyArray<RunStep>
}

/** A run of an agent that has an `outputSchema`. Once it has completed, `output` is the decoded answer. */
export type RunWith<Output> = Omit<RunWithSteps, "status" | "output"> &
  (
    | { readonly status: "completed"; readonly output: Output }
    | { readonly status: Exclude<RunStatus, "completed">; readonly output?: undefined }
  )
