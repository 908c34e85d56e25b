import * as Context from "effect/Context"
import type { Approval } from "../../records/Records.ts"
import type { Session } from "./session.ts"
import type { ToolUse } from "../conversation/transcript.ts"

/** The tool call under way, for a tool that starts a sub-run. */
export interface ParentCall {
  readonly session: Session
  readonly call: ToolUse
  /** Set by that tool to a pending approval of its sub-run. The call then stays open, and its run pauses. */
  waitsFor?: Approval
}

export const CurrentParentCall: Context.Reference<ParentCall | undefined> = Context.Reference<ParentCall | undefined>(
  "effect-spec-agents/ParentCall",
  { defaultValue: () => undefined }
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
