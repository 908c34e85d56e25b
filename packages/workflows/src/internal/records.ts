import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { JsonSchema } from "effect/JsonSchema"
import type { PageSource } from "effect-spec-agents"
import type { Owner, StoreError } from "effect-spec-agents/agent"
import type { ExecutionStatus, ExecutionStep, Failure } from "../Execution.ts"

// The engine is told only an execution's id. All that is its owner's is here, where it can be exported and erased.

/** How an execution or one of its steps stands. */
export interface State {
  readonly status: ExecutionStatus
  readonly endedAt?: number
  /** The encoded result, or the encoded error if that is a declared one. */
  readonly value?: Schema.Json
  readonly error?: Failure
}

export interface ExecutionRecord extends State {
  readonly id: string
  readonly owner: Owner
  readonly workflow: string
  readonly args: Schema.JsonObject
  readonly createdAt: number
  /** Rises with each pass through the workflow's code, so that an earlier pass can write nothing. */
  readonly turn: number
  /** How many passes in a row have begun and then written nothing. */
  readonly tries: number
  readonly version: number
}

export interface Entry
  extends State, Pick<ExecutionStep, "id" | "kind" | "name" | "parentId" | "runId" | "usage" | "approvalId"> {
  readonly startedAt: number
  /** The subworkflows that it is in. */
  readonly within: ReadonlyArray<string>
  readonly schema?: JsonSchema
}

type Stored<A> = Effect.Effect<A, StoreError>

/** Nothing here is scoped to a principal. A write to an execution that has ended changes nothing and gives `false`. */
export interface WorkflowRepository {
  /** Adds an execution, which is due, unless another has its key. */
  readonly create: (record: ExecutionRecord, key?: string) => Stored<boolean>
  /** The execution that was added with this key, which is a digest of its owner and their idempotency key. */
  readonly byKey: (key: string) => Stored<ExecutionRecord | undefined>
  readonly get: (id: string) => Stored<ExecutionRecord | undefined>
  /** In the order added. */
  readonly entries: (id: string) => Stored<ReadonlyArray<Entry>>
  /** Newest first. */
  readonly list: (owner: Owner) => PageSource<ExecutionRecord, StoreError>
  /** How many of an owner's are `running`. */
  readonly running: (owner: Owner) => Stored<number>
  /** Makes an open execution `running` under the next turn, and no longer due for anything that has happened. */
  readonly begin: (id: string) => Stored<ExecutionRecord | undefined>
  /** Adds or replaces an entry, if the execution is at `turn`. */
  readonly put: (id: string, turn: number, entry: Entry) => Stored<boolean>
  /** Replaces an entry that is `waiting`, and makes the execution due. Of several at once, one gets `true`. */
  readonly answer: (id: string, entry: Entry) => Stored<boolean>
  /** Sets the state, if the execution is at `turn` or none is given. One that is due stays `running`, not `waiting`. */
  readonly settle: (id: string, turn: number | undefined, state: State) => Stored<boolean>
  /** The open executions that are due, or wait for an approval which is no longer pending. */
  readonly due: Stored<ReadonlyArray<Pick<ExecutionRecord, "id" | "turn">>>
}

export const isOpen = ({ status }: Pick<State, "status">): boolean => status === "running" || status === "waiting"
