import type { JsonSchema } from "effect/JsonSchema"
import type * as Schema from "effect/Schema"
import type { Usage } from "effect-spec-agents/tools"
import type { Entry, Failure, State } from "./internal/records.ts"

export type { Failure }

// What an owner sees of a workflow's execution. It is plain JSON, and times are ISO 8601 in UTC.

/**
 * `waiting` is for an answer or an approval, and `blocked` for a deploy of code that fits the execution. `completed`,
 * `failed` and `cancelled` are final.
 */
export type ExecutionStatus = State["status"] | "blocked"

/** One call of `phase`, `agent`, `human`, `step` or `subworkflow`. */
export interface ExecutionStep {
  readonly id: string
  readonly kind: Entry["kind"]
  readonly name: string
  /** The phase or subworkflow that it is in. */
  readonly parentId?: string
  readonly status: Entry["status"]
  readonly startedAt: string
  readonly endedAt?: string
  /** An agent's run, which `Runs` and the run routes know. */
  readonly runId?: string
  readonly usage?: Usage
  /** The approval that an agent waits for. */
  readonly approvalId?: string
  /** What a question was answered with. */
  readonly answer?: Schema.Json
  readonly error?: Failure
}

/** A call of `human` that has no answer yet. */
export interface Question {
  readonly id: string
  readonly question: string
  /** The answer's JSON Schema is `schema.properties.answer`. */
  readonly schema: JsonSchema
  readonly askedAt: string
}

export interface ExecutionSummary {
  readonly id: string
  readonly workflow: string
  /** Of the workflow's code when the execution began. */
  readonly revision: number
  readonly status: ExecutionStatus
  readonly createdAt: string
  readonly endedAt?: string
  /** Why it failed, or why it is blocked. */
  readonly error?: Failure
}

export interface Execution extends ExecutionSummary {
  /** Rises with every change. */
  readonly version: number
  readonly args: Schema.JsonObject
  readonly result?: Schema.Json
  /** Of its agents that have ended or paused. */
  readonly usage: Usage
  /** In the order in which they began. */
  readonly steps: ReadonlyArray<ExecutionStep>
  readonly questions: ReadonlyArray<Question>
}

/** An execution as it now stands. `id` is its version. */
export interface ExecutionEvent {
  readonly id: number
  readonly type: "execution_changed" | "execution_finished"
  readonly execution: Execution
}
