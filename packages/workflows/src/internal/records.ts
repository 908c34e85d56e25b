import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { PageSource } from "effect-spec-agents"
import type { StoreError } from "effect-spec-agents/agent"
import { Usage } from "effect-spec-agents/tools"
import { joinAll, Label, type Notice, type OversightFilter, Owner, Time, whose } from "#agent"

// The engine is told only an execution's id. All that is its owner's is here, where it can be exported and erased.

export class Failure extends Schema.Opaque<Failure>()(Schema.Struct({ code: Schema.String, message: Schema.String })) {}

/** How an execution or one of its steps stands. */
export class State extends Schema.Opaque<State>()(
  Schema.Struct({
    status: Schema.Literals(["running", "waiting", "completed", "failed", "cancelled"]),
    endedAt: Schema.optionalKey(Time),
    /** The encoded result, or the encoded error if that is a declared one. */
    value: Schema.optionalKey(Schema.Json),
    error: Schema.optionalKey(Failure)
  })
) {}

export class ExecutionRecord extends Schema.Opaque<ExecutionRecord>()(
  Schema.Struct({
    ...State.fields,
    id: Schema.String,
    owner: Owner,
    workflow: Schema.String,
    /** Of the workflow's code when it began. 1 unless set. */
    revision: Schema.optionalKey(Schema.Int),
    args: Schema.JsonObject,
    /** Of the text that its arguments may be made of. */
    label: Schema.optionalKey(Label),
    createdAt: Time,
    /** Rises with each pass through the workflow's code, so that an earlier pass can write nothing. */
    turn: Schema.Int,
    /** How many passes in a row have begun and then written nothing. */
    tries: Schema.Int,
    version: Schema.Int,
    /**
     * Why the pass of that turn could not go on. It is no status of its own, which a node of release 0.1 would take for
     * a final one.
     */
    blocked: Schema.optionalKey(Schema.Struct({ ...Failure.fields, turn: Schema.Int }))
  })
) {}

/** One call of `phase`, `agent`, `human`, `step` or `subworkflow`. */
export class Entry extends Schema.Opaque<Entry>()(
  Schema.Struct({
    ...State.fields,
    id: Schema.String,
    kind: Schema.Literals(["phase", "agent", "human", "step", "subworkflow"]),
    name: Schema.String,
    startedAt: Time,
    /** The phase or subworkflow that it is in. */
    parentId: Schema.optionalKey(Schema.String),
    /** The step whose work made it. */
    stepId: Schema.optionalKey(Schema.String),
    /** The subworkflows that it is in. */
    within: Schema.Array(Schema.String),
    /** Its `Position`'s. Release 0.1 stored neither this nor `asks`. */
    place: Schema.optionalKey(Schema.String),
    /** A digest of what it asks, wherever it is. */
    asks: Schema.optionalKey(Schema.String),
    /** How many milliseconds its pass took to come to it, if the code had forked fibers by then. */
    reachedAfter: Schema.optionalKey(Schema.Finite),
    /** A subworkflow's, when it began. 1 unless set. */
    revision: Schema.optionalKey(Schema.Int),
    runId: Schema.optionalKey(Schema.String),
    usage: Schema.optionalKey(Usage),
    approvalId: Schema.optionalKey(Schema.String),
    /** Of all that its agent had read when it ended, or the agents that a step's work ran. Release 0.1 stored none. */
    label: Schema.optionalKey(Label),
    /** The JSON Schema of a question's answer. */
    schema: Schema.optionalKey(Schema.Record(Schema.String, Schema.Unknown))
  })
) {}

/** The time is that of an execution's start. */
export interface ExecutionFilter extends Omit<OversightFilter<State["status"] | "blocked">, "agent"> {
  readonly workflow?: string | undefined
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
  /** Every owner's in a tenant, newest first. */
  readonly search: (tenantId: string, filter: ExecutionFilter) => PageSource<ExecutionRecord, StoreError>
  /** How many of an owner's are `running`. */
  readonly running: (owner: Owner) => Stored<number>
  /** Makes an open execution `running` under the next turn, and no longer due for anything that has happened. */
  readonly begin: (id: string) => Stored<ExecutionRecord | undefined>
  /** Says that the pass of this turn is still under way, as `begin` first did. It gives whether the pass may go on. */
  readonly renew: (id: string, turn: number) => Stored<boolean>
  /** Says that it is over. Erasing its owner waits for that, or for its lease to run out. */
  readonly release: (id: string, turn: number) => Stored<void>
  /** Adds or replaces an entry, if the execution is at `turn`. The notices go to the outbox with it. */
  readonly put: (id: string, turn: number, entry: Entry, notices?: ReadonlyArray<Notice>) => Stored<boolean>
  /** Replaces an entry that is `waiting`, and makes the execution due. Of several at once, one gets `true`. */
  readonly answer: (id: string, entry: Entry) => Stored<boolean>
  /** Sets the state, if the execution is at `turn` or none is given. One that is due stays `running`, not `waiting`. */
  readonly settle: (
    id: string,
    turn: number | undefined,
    state: State & Pick<ExecutionRecord, "blocked">
  ) => Stored<boolean>
  /** The open executions that are due, or wait for an approval which is no longer pending. */
  readonly due: Stored<ReadonlyArray<Pick<ExecutionRecord, "id" | "turn">>>
  /** The executions that wait, and that a pass has left blocked. */
  readonly blocked: Stored<ReadonlyArray<Pick<ExecutionRecord, "id" | "turn">>>
}

/** Why an execution is blocked, if it is. */
export const blockOf = ({ status, turn, blocked }: ExecutionRecord): Failure | undefined =>
  status === "waiting" && blocked?.turn === turn ? { code: blocked.code, message: blocked.message } : undefined

/** The label of an execution's arguments and of every answer so far. */
export const labelOfExecution = (record: ExecutionRecord, entries: ReadonlyArray<Entry>): Label =>
  joinAll([record, ...entries].map(({ label }) => label))

export const isOpen = ({ status }: Pick<State, "status">): boolean => status === "running" || status === "waiting"

/** What storing an entry causes. */
export const entryNotices = ({ id, owner }: Pick<ExecutionRecord, "id" | "owner">, entry: Entry): Array<Notice> =>
  entry.kind === "human" && entry.status === "waiting"
    ? [{ type: "workflow.question", data: { ...whose(owner), executionId: id, questionId: entry.id } }]
    : []
