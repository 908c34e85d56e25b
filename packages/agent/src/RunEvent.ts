import type * as Schema from "effect/Schema"
import type { ProgressReport } from "effect-spec-agents"
import type { PendingApproval, Run } from "./Run.ts"

/** What happened, before the run gives it a number. */
export type RunEventBody =
  | { readonly type: "run_started"; readonly runId: string; readonly conversationId: string; readonly resumed: boolean }
  | { readonly type: "text_delta"; readonly step: number; readonly delta: string }
  | { readonly type: "reasoning_delta"; readonly step: number; readonly delta: string }
  /** The attempt at this step failed: drop the text and reasoning received for it. */
  | { readonly type: "step_discarded"; readonly step: number }
  | { readonly type: "tool_call"; readonly callId: string; readonly tool: string; readonly arguments: Schema.Json }
  | { readonly type: "progress"; readonly callId?: string; readonly report: ProgressReport }
  | {
      readonly type: "tool_result"
      readonly callId: string
      readonly tool: string
      readonly result: Schema.Json
      readonly isFailure: boolean
    }
  | { readonly type: "approval_requested"; readonly callId: string; readonly approval: PendingApproval }
  /** The run ended or paused. */
  | { readonly type: "run_finished"; readonly run: Run }

/** An event of a run. Ids rise within the run, and may skip. */
export type RunEvent = RunEventBody & { readonly id: number }
