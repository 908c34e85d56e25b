import type * as Prompt from "effect/ai/Prompt"
import type { RunInfo, Tool, ToolDefinition } from "effect-spec-agents/tools"
import type { AgentStore } from "../../AgentStore.ts"
import type { Approval } from "../../records/Records.ts"
import type { Blueprint } from "../blueprint/blueprint.ts"
import type { History } from "../conversation/history.ts"
import type { ToolUse } from "../conversation/transcript.ts"
import type { Journal } from "./journal.ts"
import type { LiveReply } from "./liveReply.ts"
import type { Model } from "../model/model.ts"

/** All that the loop works with, from a run's start or resumption to its end or pause. */
export interface Session {
  readonly agent: Blueprint
  readonly model: Model
  readonly store: AgentStore["Service"]
  readonly journal: Journal
  readonly reply: LiveReply
  /** The tool call that started the run, if one did. */
  readonly parent: ParentCall | undefined
  readonly tools: ReadonlyMap<string, Tool.Tool>
  /** The tools to declare at the next step. */
  readonly shown: () => ReadonlyArray<ToolDefinition>
  /** The instructions as a message, if there are any. */
  readonly opening: ReadonlyArray<Prompt.Message>
  readonly history: History
  /** The output limit that a model turned out to need, where the default did not suit it. */
  readonly outputLimits: Map<Model, number>
  /** The run as tools and capabilities see it. */
  readonly run: RunInfo
  /** The same, with more. With a call's id, progress is reported as that call's. */
  readonly info: <More extends object>(more: More, callId?: string) => RunInfo & More
  /** What the model is to be told beside a result, by the call's id. */
  readonly notes: Map<string, string>
  /** The approvals to store when the run pauses. */
  readonly asking: Array<Approval>
}

/** A tool call, as the runs and tools within it see it. */
export interface ParentCall {
  readonly session: Session
  readonly call: ToolUse
  /** Set to a pending approval of its sub-run. The call then stays open, and its run pauses. */
  waitsFor?: Approval
}
