import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { NotFound, type PageSource } from "effect-spec-agents"
import type {
  Approval,
  Conversation,
  ConversationStatus,
  Owner,
  RunRecord,
  Step,
  StoredMessage
} from "../../records/Records.ts"
import { currentOwner, type Scoped, StoreError } from "../../records/Scoped.ts"
import type { RunEvent } from "../../RunEvent.ts"

// What the memory store holds of conversations, runs and approvals, which refer to one another.

export interface ConversationEntry {
  record: Conversation
  /** By `seq`, which may leave holes. */
  readonly messages: Array<StoredMessage>
  /** By call id. */
  readonly results: Map<string, StoredMessage>
  readonly started: Set<string>
  readonly runs: Array<RunEntry>
  readonly isListed: boolean
  status: ConversationStatus
  /** That of its newest summary. */
  neededFrom: number
}

export interface RunEntry {
  record: RunRecord
  readonly owner: Owner
  readonly conversation: ConversationEntry
  /** The `seq` of its prompt. */
  readonly firstSeq: number
  readonly steps: Map<number, Step>
  /** `place` orders them among those of other runs. */
  readonly approvals: Array<ApprovalEntry & { readonly place: number }>
  readonly events: Array<RunEvent>
  readonly branches: Array<ConversationEntry>
  readonly isAttended: boolean
}

export interface ApprovalEntry {
  record: Approval
  /** Outside a run: it is what its call gets on asking again. */
  isCurrent?: boolean
  /** When it was decided or withdrawn, until its run has heeded that. */
  unheededSince?: number | undefined
}

export interface Tenant {
  readonly approvals: Map<string, ApprovalEntry>
  readonly owners: Map<string, Pick<View, "conversations" | "runs" | "asked">>
}

/** What one principal can reach, at one instant. */
export interface View {
  readonly owner: Owner
  readonly now: number
  readonly conversations: Map<string, ConversationEntry>
  readonly runs: Map<string, RunEntry>
  /** The principal's own approvals outside runs. */
  readonly asked: Set<ApprovalEntry>
  readonly approvals: Map<string, ApprovalEntry>
}

export const ensure = <V>(map: Map<string, V>, key: string, make: () => V): V =>
  map.get(key) ?? map.set(key, make()).get(key)!

/** Hands an entry to `use` at once, so that no other fiber runs between the lookup and a write. */
export const find = <V, A, E>(
  map: Map<string, V>,
  id: string,
  what: string,
  use: (entry: V) => Effect.Effect<A, E>
): Effect.Effect<A, E | NotFound> =>
  map.has(id) ? use(map.get(id)!) : Effect.fail(new NotFound({ message: `There is no such ${what}.` }))

export const recordOf = <A>({ record }: { readonly record: A }): Effect.Effect<A> => Effect.succeed(record)

export const records = <A>(entries: Iterable<{ readonly record: A }>): Array<A> =>
  Array.from(entries, ({ record }) => record)

/** Unlike `Paging.fromArray`, it keeps one fixed order, as the SQL store's pages do. */
export const page = <Row>(rows: ReadonlyArray<Row>): PageSource<Row> => ({
  count: Effect.succeed(rows.length),
  slice: ({ offset, limit }) => Effect.sync(() => rows.slice(offset, offset + limit))
})

export const duplicate = (what: string): StoreError =>
  new StoreError({ message: `The store already holds this ${what}.` })

export const isOpen = ({ status }: RunRecord): boolean =>
  status === "running" || status === "awaiting_approval" || status === "step_limit"

export const isHeld = ({ status, leaseUntil }: RunRecord, now: number): boolean =>
  status === "running" && leaseUntil > now

/** A worker that was taken for dead may wake. */
export const shutOut = (run: RunEntry): void => {
  if (run.record.status === "running") run.record = { ...run.record, epoch: run.record.epoch + 1 }
}

export const messagesFrom = ({ messages }: ConversationEntry, seq: number): Array<StoredMessage> =>
  messages.slice(seq).filter(Boolean)

export const subRuns = ({ branches }: RunEntry): Array<RunEntry> => branches.flatMap(({ runs }) => runs)

export const withSubRuns = (run: RunEntry): Array<RunEntry> => [run, ...subRuns(run).flatMap(withSubRuns)]

export interface MemoryState {
  readonly tenants: ReadonlyMap<string, Tenant>
  /** An operation checks and writes in one synchronous callback, which is what makes it atomic. */
  readonly scoped: <A, E = never>(operation: (view: View) => Effect.Effect<A, E>) => Scoped<A, E>
}

const newTenant = (): Tenant => ({ approvals: new Map(), owners: new Map() })
const newOwner = () => ({ conversations: new Map(), runs: new Map(), asked: new Set<ApprovalEntry>() })

export const makeMemoryState = (): MemoryState => {
  const tenants = new Map<string, Tenant>()
  const scoped = <A, E>(operation: (view: View) => Effect.Effect<A, E>) =>
    Effect.flatMap(currentOwner, (owner) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const { approvals, owners } = ensure(tenants, owner.tenantId, newTenant)
        const { conversations, runs, asked } = ensure(owners, owner.id, newOwner)
        return operation({ owner, now, approvals, conversations, runs, asked })
      })
    )

  return { tenants, scoped }
}
