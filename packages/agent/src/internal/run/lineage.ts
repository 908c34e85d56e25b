import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Label } from "../../records/Exposure.ts"
import { Inherited, join } from "../trust/labels.ts"
import type { ParentCall } from "./session.ts"

/** The tool call under way, for a tool that starts a sub-run. */
export const CurrentParentCall: Context.Reference<ParentCall | undefined> = Context.Reference<ParentCall | undefined>(
  "effect-spec-agents/ParentCall",
  { defaultValue: () => undefined }
)

/** The label that a run takes over from its caller. */
export const inheritedLabel: Effect.Effect<Label> = Effect.zipWith(Inherited, CurrentParentCall, (label, parent) =>
  join(label, parent?.call.seen)
)

/** Where the innermost sub-run stands. */
export interface Lineage {
  readonly runId: string
  readonly rootRunId: string
  /** How many more levels may go under it. */
  readonly room: number
}

export const CurrentLineage: Context.Reference<Lineage | undefined> = Context.Reference<Lineage | undefined>(
  "effect-spec-agents/Lineage",
  { defaultValue: () => undefined }
)
