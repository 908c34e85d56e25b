import type * as Prompt from "effect/ai/Prompt"
import * as Context from "effect/Context"
import type { AgentDeps } from "./AgentDeps.ts"
import type { Usage } from "./Usage.ts"

/** A run, as far as it has come. */
export interface RunInfo {
  readonly runId: string
  readonly conversationId: string
  readonly agent: string
  readonly deps: AgentDeps["Service"]
  readonly usage: Usage
  /** The conversation so far, without the instructions. */
  readonly messages: ReadonlyArray<Prompt.Message>
}

/** A run, seen from one of its tool calls. */
export interface CallInfo extends RunInfo {
  readonly callId: string
  /** The name that the tool is offered under. */
  readonly toolName: string
  /** How many calls of this tool have failed in a row before this one, in this run. */
  readonly retryCount: number
  /** The same for this call after a pause or a crash. Pass it to outside systems. */
  readonly idempotencyKey: string
}

/** What a tool's handler may ask for. A spec gets it by listing it among its `seeds`. */
export class RunContext extends Context.Service<RunContext, CallInfo>()("effect-spec-agents/RunContext") {}
