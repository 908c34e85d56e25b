import type * as Schema from "effect/Schema"
import type { Change, GateRequest, KeptChange } from "effect-spec-agents"

/** One row that a call will change. `before` and `after` are both `null` where its spec shows none. */
export interface PreviewedChange extends Change {
  readonly tool: string
  readonly summary: string
  readonly arguments: Schema.JsonObject
}

/** What will change if an approval is granted, as one viewer may see it. */
export interface ApprovalPreview {
  readonly changes: ReadonlyArray<PreviewedChange>
}

/** What one call did when it was rehearsed. */
export interface RehearsedCall extends Pick<PreviewedChange, "tool" | "summary" | "arguments"> {
  readonly needs?: GateRequest["needs"]
  readonly changes: ReadonlyArray<KeptChange>
  /** In a plan: the fields that differ on every rehearsal, such as the ids that its steps generate. */
  readonly generated?: ReadonlyArray<string>
}
