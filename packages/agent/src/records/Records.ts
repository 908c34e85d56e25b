import type * as Prompt from "effect/ai/Prompt"
import type * as Schema from "effect/Schema"
import type { RequestKey } from "effect-spec-agents"
import type { Usage } from "effect-spec-agents/tools"
import type { RehearsedCall } from "./ApprovalPreview.ts"
import type { Run, RunStatus } from "../Run.ts"
import type { MessageMarks } from "./MessageMarks.ts"

// What a store keeps. Every record is plain JSON, and times are milliseconds since the epoch.

/** Whose a record is. `tenantId` is `""` where the principal has none. */
export interface Owner {
  readonly tenantId: string
  readonly id: string
}

export interface Conversation {
  readonly id: string
  /** The agent that started it. */
  readonly agent: string
  readonly metadata: Schema.JsonObject
  readonly createdAt: number
  /** When its newest run began. */
  readonly updatedAt: number
}

export interface StoredMessage extends MessageMarks {
  /** Its place in the conversation, from 1. */
  readonly seq: number
  readonly runId: string
  readonly message: Prompt.MessageEncoded
  /** On a reply: who made it, so that its reasoning goes back to nobody else. */
  readonly provider?: string
  /** On a tool result: the call that it answers. A conversation holds one result per call. */
  readonly callId?: string
  /** On a tool result: what the model should know beside it. */
  readonly note?: string
  readonly createdAt: number
}

/** One model call that gave a reply. */
export interface Step {
  /** Its place in the run, from 1. */
  readonly index: number
  readonly provider: string
  readonly model: string
  readonly finishReason: string
  readonly usage: Usage
  readonly createdAt: number
}

/** The part of a run that its worker rewrites. */
export interface RunState {
  readonly status: RunStatus
  readonly text: string
  readonly output?: Schema.Json
  readonly usage: Usage
  /** How much of `usage` is each sub-run's, by its id. */
  readonly subRuns?: Readonly<Record<string, Usage>>
  readonly error?: NonNullable<Run["error"]>
  /** How often it was resumed after a crash with this many tool results. */
  readonly crashes?: { readonly tries: number; readonly progress: number }
}

/** What a run is a part of. Nobody else has its budget and settings, so nobody else resumes it. */
export interface Master {
  /** `run` for the parent of a sub-run. */
  readonly kind: string
  readonly id: string
}

export interface RunRecord extends RunState {
  readonly id: string
  readonly conversationId: string
  readonly agent: string
  readonly master?: Master
  /** Rises whenever the run changes hands, so that an earlier worker can commit nothing. */
  readonly epoch: number
  /** A `running` run whose lease is not after now has lost its worker. */
  readonly leaseUntil: number
  /** The id of the last event stored, or 0. */
  readonly lastEventId: number
  readonly createdAt: number
}

/** A `pending` or `approved` approval that has expired keeps its status; `expiresAt` tells. */
export type ApprovalStatus = "pending" | "approved" | "denied" | "withdrawn" | "used"

export interface Approval {
  readonly id: string
  readonly owner: Owner
  /** Absent, like `agent`, for a call outside a run. */
  readonly runId?: string
  /** In a sub-run: the outermost run, which is the one to resume. */
  readonly rootRunId?: string
  /** Outside a run, a digest of the call. */
  readonly callId: string
  readonly agent?: string
  readonly tool: string
  /** The decoded arguments that the call will run with. */
  readonly arguments: Schema.JsonObject
  /** The names among them that the server fills or withholds, which an approver cannot change. */
  readonly fixed: ReadonlyArray<string>
  readonly summary: string
  readonly confirm?: string
  /** What the call or plan must do again when it runs. It holds fields that not everyone may see. */
  readonly rehearsed?: ReadonlyArray<RehearsedCall>
  /** It is for a plan. `tool` then names the step whose `approval.by` decides, if one does. */
  readonly isPlan?: boolean
  /** `owner`: the run's owner. `approver`: whoever passes the spec's `by`. `other_approver`: the same, but not the owner. */
  readonly decider: "owner" | "approver" | "other_approver"
  readonly status: ApprovalStatus
  readonly decision?: ApprovalDecision
  readonly createdAt: number
  readonly expiresAt: number
}

export interface ApprovalDecision {
  /** The id of the principal who decided. */
  readonly by: string
  readonly at: number
  readonly reason?: string
  /** The arguments to run with instead, decoded, where the approver changed them. */
  readonly arguments?: Schema.JsonObject
}

/** An idempotency key, from the start of its first request. */
export interface KeyRecord extends RequestKey {
  /** Absent until that request has succeeded. */
  readonly answer?: Schema.JsonObject
  /** A request without an answer whose lease is not after now has lost its process. */
  readonly leaseUntil: number
  readonly expiresAt: number
}

/** A run that may go on without a request: it has lost its worker, or one of its approvals was decided. */
export interface DueRun {
  readonly owner: Owner
  readonly runId: string
  /** The approval, of this run or a sub-run, whose decision has not been heeded. */
  readonly approvalId?: string
}
