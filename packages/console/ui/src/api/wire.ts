import type { Json, JsonObject } from "effect/Schema"
import type { AnySpec } from "effect-spec-agents"
import type * as Host from "effect-spec-agents/agent"

// What the host's routes answer with, taken from their specs.

type Wire<A> = A extends Date ? string : A extends { readonly at: Date } ? Fields<A> : A
type Fields<A> = { readonly [Key in keyof A]: Wire<A[Key]> }
type CostOut = (typeof Host.GetRunCost)["~types"]["output"]
export type OutputOf<S extends Pick<AnySpec, "~types">> = Fields<S["~types"]["output"]>
export type ItemOf<S extends Pick<AnySpec, "~types">> = S["~types"]["output"] extends {
  readonly items: ReadonlyArray<infer Item>
}
  ? Fields<Item>
  : never

export type { Json, JsonObject }
export type Conversation = ItemOf<typeof Host.ListConversations>
export type Message = ItemOf<typeof Host.ListMessages>
export type Attachment = ItemOf<typeof Host.ListAttachments>
export type Note = ItemOf<typeof Host.ListNotes>
export type AuditRecord = ItemOf<ReturnType<typeof Host.listAudit<never>>>
export type SpendTotal = ItemOf<ReturnType<typeof Host.listSpend<never>>>
export type Budget = ItemOf<ReturnType<typeof Host.listBudgets<never>>>
export type RunCost = Omit<CostOut, "calls"> & { readonly calls: ReadonlyArray<Fields<CostOut["calls"][number]>> }
export type Usage = Host.Run["usage"]

export type Change = Host.PreviewedChange

/** A run lists only part of what the inbox does. */
export type Approval = Host.PendingApproval & Partial<ItemOf<typeof Host.ListApprovals>>
