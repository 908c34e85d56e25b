import type * as Schema from "effect/Schema"
import type { Run } from "effect-spec-agents/agent"
import type { Approval, PendingApproval } from "#agent"

// The part of the AI SDK's UI messages, and of their stream, that the server writes.

/** A reply's `metadata`: where its run stands. `author` is the member of staff who wrote it, if one did. */
export type Metadata = Pick<Run, "runId" | "status"> &
  Partial<Pick<Run, "usage" | "output" | "handedOver" | "error">> & { readonly author?: string }

/** A tool part's `approval.descriptor`: what is asked, and of whom. */
export interface Descriptor extends Omit<PendingApproval, "id">, Pick<Approval, "decider"> {
  /** The sub-agent that asks, if one does. */
  readonly agent?: string
  readonly expiresAt: string
}

export type TextKind = "text" | "reasoning"

export type CallChunk = { readonly toolCallId: string } & (
  | {
      readonly type: "tool-input-available"
      readonly toolName: string
      readonly input: Schema.Json
      readonly providerExecuted: true
    }
  | {
      readonly type: "tool-approval-request"
      readonly approvalId: string
      readonly approvalDescriptor?: Descriptor
      readonly reason?: string
      readonly isAutomatic?: true
    }
  | {
      readonly type: "tool-approval-response"
      readonly approvalId: string
      readonly approved: boolean
      readonly reason?: string
    }
  | { readonly type: "tool-output-available"; readonly output: Schema.Json }
  | { readonly type: "tool-output-error"; readonly errorText: string; readonly toolMetadata?: Schema.JsonObject }
  | { readonly type: "tool-output-denied" }
)

export type Chunk =
  | CallChunk
  | { readonly type: "start"; readonly messageId: string; readonly messageMetadata: Metadata }
  | { readonly type: "start-step" | "finish-step" | "reset-step" | "abort" }
  | { readonly type: `${TextKind}-start` | `${TextKind}-end`; readonly id: string }
  | { readonly type: `${TextKind}-delta`; readonly id: string; readonly delta: string }
  | { readonly type: "data-progress"; readonly data: object; readonly transient: true }
  | { readonly type: "message-metadata"; readonly messageMetadata: Metadata }
  | { readonly type: "finish"; readonly finishReason: "stop" | "tool-calls" | "length" }
  | { readonly type: "error"; readonly errorText: string }

export interface Part {
  readonly type: string
  [field: string]: unknown
}

export interface Message {
  readonly id: string
  readonly role: "user" | "assistant"
  readonly metadata?: Metadata
  readonly parts: ReadonlyArray<Part>
}

/** Every id that the server gives a message begins with its run's. A prompt in a history has this after it. */
export const promptSuffix = ":prompt"
