import type { Json, JsonObject } from "effect/Schema"
import type { AnySpec } from "effect-spec-agents"
import type * as Host from "effect-spec-agents/agent"

// What the host's routes answer with, taken from their specs where those are public.

type Wire<A> = A extends Date ? string : A
type ItemOf<S extends Pick<AnySpec, "~types">> = S["~types"]["output"] extends {
  readonly items: ReadonlyArray<infer Item>
}
  ? { readonly [Key in keyof Item]: Wire<Item[Key]> }
  : never

export type { Json, JsonObject }
export type Conversation = ItemOf<typeof Host.ListConversations>
export type Message = ItemOf<typeof Host.ListMessages>
export type Attachment = ItemOf<typeof Host.ListAttachments>
export type Note = ItemOf<typeof Host.ListNotes>
export type AuditRecord = ItemOf<ReturnType<typeof Host.listAudit<never>>>
export type Usage = Host.Run["usage"]

export interface Change {
  readonly tool: string
  readonly summary: string
  readonly arguments: JsonObject
  readonly before: JsonObject | null
  readonly after: JsonObject | null
}

/** A run lists only part of what the inbox does. */
export type Approval = Omit<Host.PendingApproval, "preview"> &
  Partial<Omit<ItemOf<typeof Host.ListApprovals>, "preview">> & {
    readonly preview?: { readonly changes: ReadonlyArray<Change> }
  }

export interface SpendTotal {
  readonly day?: string
  readonly model?: string
  readonly agent?: string
  readonly calls: number
  readonly unpricedCalls: number
  readonly usage: Usage
  readonly usd: number
}

export interface RunCost {
  readonly usd: number | null
  readonly calls: ReadonlyArray<{ readonly step: number; readonly usd: number | null }>
}

export interface Budget {
  readonly name: string
  readonly unit: "usd" | "tokens"
  readonly limit: number
  readonly per: string
  readonly period: "day" | "month" | "forever"
  readonly use: { readonly spent: number; readonly reserved: number; readonly remaining: number } | null
}
