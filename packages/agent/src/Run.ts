import type * as Schema from "effect/Schema"
import type { Usage } from "effect-spec-agents/tools"
import type { ApprovalPreview } from "./records/ApprovalPreview.ts"

/** How a run stops. `awaiting_approval` and `step_limit` can be resumed. */
export type RunEnding = "completed" | "awaiting_approval" | "step_limit" | "truncated" | "failed" | "cancelled"

export type RunStatus = "running" | RunEnding

/** A call that waits for a person. */
export interface PendingApproval {
  readonly id: string
  readonly tool: string
  /** The decoded arguments that the call will run with. */
  readonly arguments: Schema.JsonObject
  readonly summary: string
  /** The tool's question to its approver. */
  readonly confirm?: string
  /** What will change, as the run's owner may see it. */
  readonly preview?: ApprovalPreview
}

/** One prompt and all that the agent did about it. */
export interface Run {
  readonly runId: string
  readonly conversationId: string
  readonly status: RunStatus
  /** The text of the last step. */
  readonly text: string
  /** The answer as JSON, where the run completed under an `outputSchema`. */
  readonly output?: Schema.Json
  readonly approvals: ReadonlyArray<PendingApproval>
  readonly usage: Usage
  readonly error?: { readonly code: string; readonly message: string }
}

/** A run of an agent that has an `outputSchema`. Once it has completed, `output` is the decoded answer. */
export type RunWith<Output> = Omit<Run, "status" | "output"> &
  (
    | { readonly status: "completed"; readonly output: Output }
    | { readonly status: Exclude<RunStatus, "completed">; readonly output?: undefined }
  )
