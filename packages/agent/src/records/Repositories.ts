import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Conflict, NotFound, PageSource } from "effect-spec-agents"
import type {
  Approval,
  ApprovalDecision,
  Conversation,
  DueRun,
  KeyRecord,
  RunRecord,
  RunState,
  Step,
  StoredMessage
} from "./Records.ts"
import type { RunEvent } from "../RunEvent.ts"
import type { AuditRecord, AuditRepository } from "./AuditRepository.ts"
import type { Scoped, StoreError } from "./Scoped.ts"
import type { Spend, SpendRepository } from "./SpendRepository.ts"
import type { AttachmentRepository } from "./AttachmentRepository.ts"
import type { NoteRepository } from "./NoteRepository.ts"
import type { Notice } from "./Notice.ts"
import type { OfferRepository } from "./OfferRepository.ts"
import type { RoutineRepository } from "./RoutineRepository.ts"
import type { OutboxRepository } from "./OutboxRepository.ts"
import type { OversightRepository } from "./OversightRepository.ts"

/** The run was cancelled or taken over, so this worker committed nothing. */
export class LeaseLost extends Schema.TaggedError<LeaseLost>()("LeaseLost", {}) {}

export interface ConversationRepository {
  readonly create: (
    conversation: Pick<Conversation, "id" | "agent" | "metadata"> & { readonly isListed?: boolean }
  ) => Scoped<Conversation>
  readonly get: (id: string) => Scoped<Conversation, NotFound>
  /** Most recently used first, then by id. Those of sub-runs are left out, and those made with `isListed: false`. */
  readonly list: Scoped<PageSource<Conversation, StoreError>>
  /** By sequence number. */
  readonly messages: (id: string) => Scoped<PageSource<StoredMessage, StoreError>, NotFound>
  /** Cancels its open runs, and deletes it with its messages, runs and approvals. `Conflict` while a worker holds a run of it. */
  readonly remove: (id: string) => Scoped<void, NotFound | Conflict>
}

/** All that a worker needs to go on with a run. */
export interface RunSnapshot {
  readonly run: RunRecord
  /** The conversation from its newest `neededFrom`, or from this run's prompt if that is earlier, by sequence number. */
  readonly messages: ReadonlyArray<StoredMessage>
  /** Those of their `openCalls` that were recorded as started. */
  readonly started: ReadonlyArray<string>
  /** This run's steps, by index. */
  readonly steps: ReadonlyArray<Step>
  /** This run's approvals, in the order they were added. */
  readonly approvals: ReadonlyArray<Approval>
}

/** The ids of the calls in these messages that have no result among them. */
export const openCalls = (messages: ReadonlyArray<StoredMessage>): Array<string> => {
  const open = new Set<string>()
  for (const { message, callId } of messages) {
    if (callId !== undefined) open.delete(callId)
    else if (typeof message.content !== "string")
      for (const part of message.content) if (part.type === "tool-call") open.add(part.id)
  }
  return [...open]
}

/** A run that is under way or paused. */
export interface OpenRun {
  readonly run: RunRecord
  /** The approvals of those calls that have no result yet, its own and its open sub-runs', in the order they were added. */
  readonly approvals: ReadonlyArray<Approval>
}

/** Whether a new prompt leaves an approval alone: it was put to someone else, or it has been approved. */
export const isLasting = ({ decider, status }: Approval): boolean => decider !== "owner" || status === "approved"

/** Whether a run with these approvals stays open when a new prompt comes. */
export const outlastsPrompt = (approvals: OpenRun["approvals"], now: number): boolean =>
  approvals.some((approval) => isLasting(approval) && approval.expiresAt > now)

/** What one commit adds to a run, whole or not at all. */
export interface RunChange {
  /** 0 gives the run up. Any other value only ever raises the lease. */
  readonly leaseUntil?: number
  /** One that ends the run withdraws its `pending` and `approved` approvals, and cancels its sub-runs. */
  readonly state?: RunState
  readonly step?: Step
  /** A second message with one `seq`, or a second result of one call, fails with `StoreError`. It sets the status that it `becomes`. */
  readonly message?: StoredMessage
  /** A call whose effects a rollback would not undo is about to run. Saying so twice is harmless. */
  readonly started?: string
  readonly approvals?: ReadonlyArray<Approval>
  /** An approval to use up. Unless it is this run's and `approved`, the commit fails with `LeaseLost`. */
  readonly useApproval?: string
  /** In rising order of id, all past `lastEventId`. */
  readonly events?: ReadonlyArray<RunEvent>
  readonly audit?: ReadonlyArray<AuditRecord>
  /** Beside those that its approvals and its state cause. */
  readonly notices?: ReadonlyArray<Notice>
  /**
   * Its message is what the run had said when it was cancelled. The change applies only if that cancel is what took the
   * run from this worker, and the conversation has not gone on since. It causes no notice.
   */
  readonly isLastWords?: boolean
  /** Model calls that no budget covers, in the order made. */
  readonly spend?: ReadonlyArray<Spend>
}

export interface RunRepository {
  /**
   * Starts a run at epoch 1 and appends its prompt, with `label`. `Conflict` while a worker holds another run there.
   * An earlier run that is paused or has lost its worker is cancelled, unless it `outlastsPrompt`: then only what waits
   * for the owner is withdrawn. `key` is claimed with it, or else it is `Conflict`.
   * One that `isAttended` is never `due`: only whoever started it can resume it as it was. Every sub-run is.
   */
  readonly begin: (
    run: Pick<RunRecord, "id" | "conversationId" | "agent" | "master" | "leaseUntil"> & {
      readonly isAttended?: boolean
      /** Whether its conversation is new, and is added with it: listed, for the run's agent, without metadata. */
      readonly opensConversation?: boolean
    } & Pick<StoredMessage, "label">,
    prompt: StoredMessage["message"],
    key?: KeyRecord
  ) => Scoped<RunSnapshot, NotFound | Conflict>
  /**
   * Makes a run `running` under the next epoch, if it is still at `epoch` and is paused or has lost its worker.
   * Of several claims at once, one wins. `Conflict` while a worker holds another run of the conversation. Like `begin`,
   * it raises the epoch of one that has lost its worker, so that only one run at a time adds messages.
   */
  readonly claim: (run: Pick<RunRecord, "id" | "epoch" | "leaseUntil">) => Scoped<RunSnapshot, LeaseLost | Conflict>
  /**
   * Applies a change if the run is `running` at `epoch`. Inside a transaction on the store's `connection` it is part of
   * that transaction, and the run cannot change hands until that ends. A change without `leaseUntil` and `state` does
   * not collide with `renew`, at any level of isolation.
   */
  readonly commit: (run: Pick<RunRecord, "id" | "epoch">, change: RunChange) => Scoped<void, LeaseLost>
  /** Raises the lease to `millis` after the time at which the store gets to it, if the run is `running` at `epoch`. */
  readonly renew: (run: Pick<RunRecord, "id" | "epoch">, millis: number) => Scoped<void, LeaseLost>
  /**
   * Adds a conversation under a run that is `running` at `epoch`, unless it is there. It is not listed and is deleted
   * with that run. Its runs are that run's sub-runs, and so are theirs.
   */
  readonly branch: (
    run: Pick<RunRecord, "id" | "epoch">,
    conversation: Pick<Conversation, "id" | "agent">
  ) => Scoped<void, LeaseLost>
  /**
   * Makes a running or paused run `cancelled` under the next epoch, and withdraws its `pending` and `approved`
   * approvals. So it does with its sub-runs. A run that has ended is left as it is.
   */
  readonly cancel: (id: string) => Scoped<RunRecord, NotFound>
  readonly get: (id: string) => Scoped<RunRecord, NotFound>
  /** A conversation's open runs, oldest first. */
  readonly open: (conversationId: string) => Scoped<ReadonlyArray<OpenRun>>
  /** Whether a call of this run has a stored result. It waits for a commit to the run that is under way. */
  readonly hasResult: (id: string, callId: string) => Scoped<boolean>
  /** The stored result of a call in this run's conversation, if it has one. */
  readonly result: (id: string, callId: string) => Scoped<StoredMessage | undefined>
  /** Those of these calls that have a stored result in this run's conversation, from any of its runs. */
  readonly answered: (id: string, callIds: ReadonlyArray<string>) => Scoped<ReadonlyArray<string>>
  /** The stored events with an id greater than `after`, in order. */
  readonly events: (id: string, after: number) => Scoped<ReadonlyArray<RunEvent>>
  /**
   * Some of anyone's runs of these agents that have lost their worker, or that are not `running` and have an approval
   * that was decided or withdrawn by `decidedBy` and not heeded. Its cost does not grow with the runs that wait or have ended.
   */
  readonly due: (query: {
    readonly agents: ReadonlyArray<string>
    readonly decidedBy: number
    readonly limit: number
  }) => Effect.Effect<ReadonlyArray<DueRun>, StoreError>
}

/** A tool of an agent, or without one a mounted spec, whose `approval.by` the principal passes. */
export type ApproverRight = Pick<Approval, "agent" | "tool">

/** What it takes to decide an approval in a run. */
export type ApprovalKind = Required<Pick<Approval, "agent" | "tool" | "decider">>

/**
 * An approval that is withdrawn or marked as expired gets its `closingRecord` in the same transaction. A call in a run
 * may need several approvals and uses only the last, so one whose call has used another becomes `used` instead.
 */
export interface ApprovalRepository {
  /** Any owner's approval in the principal's tenant. The caller decides who may see it. */
  readonly get: (id: string) => Scoped<Approval, NotFound>
  /** The approvals of the principal's own run and of its sub-runs, in the order they were added. */
  readonly ofRun: (runId: string) => Scoped<ReadonlyArray<Approval>>
  /** The tenant's pending, unexpired approvals whose `decider` admits a principal with these rights, oldest first. */
  readonly decidable: (rights: ReadonlyArray<ApproverRight>) => Scoped<PageSource<Approval, StoreError>>
  /** Records the decision on an approval in the principal's tenant. `Conflict` unless it is pending and unexpired. */
  readonly decide: (
    id: string,
    status: "approved" | "denied",
    decision: ApprovalDecision
  ) => Scoped<Approval, NotFound | Conflict>
  /**
   * Withdraws the principal's own approval, which makes its run `due`, and gives it as it then stands. One that has
   * ended, or whose run has a worker, is left as it is.
   */
  readonly retract: (id: string) => Scoped<Approval, NotFound>
  /** Notes that the decision on the principal's own approval no longer makes its run `due`. */
  readonly heed: (id: string) => Scoped<void>
  /**
   * Adds the principal's approval of a call outside a run, unless an unexpired one has its `callId`, and gives whichever
   * stands. One that is `approved` or `denied` is given once, and then makes way. Those long expired are deleted.
   */
  readonly ask: (approval: Approval) => Scoped<Approval>
  /** The principal's own `approved`, unexpired approvals of a spec outside runs, oldest first. */
  readonly usable: (tool: string) => Scoped<ReadonlyArray<Approval>>
  /** Uses up one of those, in the transaction under way if there is one. Of several at once, one gets `true`. */
  readonly use: (id: string) => Scoped<boolean>
  /** Marks everyone's `pending` and `approved` approvals whose time is over, but for those of runs that have a worker. */
  readonly expire: Effect.Effect<void, StoreError>
  /** The kinds of everyone's pending approvals in runs of these agents. */
  readonly kinds: (agents: ReadonlyArray<string>) => Effect.Effect<ReadonlyArray<ApprovalKind>, StoreError>
  /** Withdraws everyone's pending approvals of a kind, or only the one with an id. That makes their runs `due`. */
  readonly withdraw: (which: ApprovalKind & { readonly id?: string }) => Effect.Effect<void, StoreError>
}

/** How long an approval outside a run is kept after it has expired: 30 days. */
export const approvalRetentionMillis: number = 30 * 24 * 60 * 60 * 1000

/** The principal's idempotency keys. An expired one is as good as absent. Writes join the transaction under way. */
export interface KeyRepository {
  /** It also deletes some expired keys, whoever's they are. */
  readonly get: (key: string) => Scoped<KeyRecord | undefined>
  /** Adds a key, unless it is taken. It waits for a transaction that has claimed the same one. */
  readonly claim: (record: KeyRecord) => Scoped<boolean>
  /** Changes a key that has no answer yet. */
  readonly update: (
    key: string,
    change: Pick<KeyRecord, "leaseUntil"> | Required<Pick<KeyRecord, "answer">>
  ) => Scoped<void>
  /** Deletes a key that has no answer. */
  readonly release: (key: string) => Scoped<void>
}

/** What a store implements. The time is the Effect `Clock`'s. */
export interface Repositories {
  readonly conversations: ConversationRepository
  readonly runs: RunRepository
  readonly approvals: ApprovalRepository
  readonly offers: OfferRepository
  readonly keys: KeyRepository
  readonly notes: NoteRepository
  readonly attachments: AttachmentRepository
  readonly spend: SpendRepository
  readonly audit: AuditRepository
  readonly outbox: OutboxRepository
  readonly oversight: OversightRepository
  readonly routines: RoutineRepository
  /** Equals a `Transactor`'s `connection` when the two share transactions. */
  readonly connection?: object
  /** Fails while the store does not answer. `/health` asks it. */
  readonly ping?: Effect.Effect<void, StoreError>
  /** Fails every query that is still waiting. A server that is overdue to stop does this. */
  readonly hangUp?: Effect.Effect<void>
  /** `false` where start-up may not create tables. A `Cluster` on the store follows it. */
  readonly migrate?: boolean
  /** The PostgreSQL schema of its tables, where the search path does not find them. Workflows and a `Cluster` follow it. */
  readonly schema?: string | undefined
}
