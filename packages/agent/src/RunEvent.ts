import type * as Schema from "effect/Schema"
import type { ProgressReport } from "effect-spec-agents"
import type { Usage } from "effect-spec-agents/tools"
import type { PendingApproval, Run } from "./Run.ts"

/** When a piece of work began and ended, in milliseconds since the epoch. */
export interface Timing {
  readonly startedAt: number
  readonly endedAt: number
}

/** One attempt at a model call, once it is over. It has a `finishReason` or an `error`. */
export interface ModelSpan extends Timing {
  readonly type: "model_span"
  readonly step: number
  readonly purpose: "step" | "summary"
  readonly provider: string
  readonly model: string
  readonly firstOutputAt?: number
  readonly usage: Usage
  readonly finishReason?: string
  readonly error?: NonNullable<Run["error"]>
}

/** What happened, before the run gives it a number. */
export type RunEventBody =
  | { readonly type: "run_started"; readonly runId: string; readonly conversationId: string; readonly resumed: boolean }
  | { readonly type: "text_delta"; readonly step: number; readonly delta: string }
  | { readonly type: "reasoning_delta"; readonly step: number; readonly delta: string }
  /** The attempt at this step failed: drop the text and reasoning received for it. */
  | { readonly type: "step_discarded"; readonly step: number }
  | ModelSpan
  /** The step goes to the next model. Both are named as `provider:model`. */
  | { readonly type: "model_fallback"; readonly step: number; readonly from: string; readonly to: string }
  /** From now on, the model gets a summary in place of the messages up to this `seq`. */
  | { readonly type: "compacted"; readonly through: number }
  | { readonly type: "tool_call"; readonly callId: string; readonly tool: string; readonly arguments: Schema.Json }
  | { readonly type: "progress"; readonly callId?: string; readonly report: ProgressReport }
  | {
      readonly type: "tool_result"
      readonly callId: string
      readonly tool: string
      readonly result: Schema.Json
      readonly isFailure: boolean
    }
  /** How long a call took, from its turn to its result. */
  | ({ readonly type: "tool_span"; readonly callId: string; readonly tool: string } & Timing)
  | { readonly type: "approval_requested"; readonly callId: string; readonly approval: PendingApproval }
  /** The run ended or paused. */
  | { readonly type: "run_finished"; readonly run: Run }

/** An event of a run. Ids rise within the run, and may skip. */
export type RunEvent = RunEventBody & { readonly id: number }
