import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { Conflict, NotFound, type PageSource } from "effect-spec-agents"
import { Usage } from "effect-spec-agents/tools"
import type { Approval, Conversation, DueRun, Owner, RunRecord, Step, StoredMessage } from "../Records.ts"
import {
  type ApprovalRepository,
  approvalRetentionMillis,
  type ApproverRight,
  type ConversationRepository,
  currentOwner,
  LeaseLost,
  type Repositories,
  type RunChange,
  type RunRepository,
  type RunSnapshot,
  type Scoped,
  StoreError
} from "../Repositories.ts"
import { conversationIsBusy as busy } from "./heldHere.ts"
import { copy } from "./jsonCopy.ts"
import { MemoryEvents } from "./memoryEvents.ts"
import { makeMemoryKeys } from "./memoryKeys.ts"
import { makeMemoryAudit } from "./memoryAudit.ts"
import { makeMemorySpend } from "./memorySpend.ts"
import { makeMemoryAttachments } from "./memoryAttachments.ts"
import { makeMemoryNotes } from "./memoryNotes.ts"

interface ConversationEntry {
  record: Conversation
  readonly messages: Map<number, StoredMessage>
  /** By call id. */
  readonly results: Map<string, StoredMessage>
  readonly started: Set<string>
  readonly runs: Array<RunEntry>
  readonly isListed: boolean
  /** The run that branched it. */
  readonly parent?: RunEntry
}

interface RunEntry {
  record: RunRecord
  readonly conversation: ConversationEntry
  readonly steps: Map<number, Step>
  /** `place` orders them among those of other runs. */
  readonly approvals: Array<ApprovalEntry & { readonly place: number }>
  readonly events: MemoryEvents
  readonly branches: Array<ConversationEntry>
  readonly isAttended: boolean
}

interface ApprovalEntry {
  record: Approval
  /** Outside a run: it is what its call gets on asking again. */
  isCurrent?: boolean
  isHeeded?: boolean
}

interface Tenant {
  readonly approvals: Map<string, ApprovalEntry>
  readonly owners: Map<string, Pick<View, "conversations" | "runs" | "asked">>
}

/** What one principal can reach, at one instant. */
interface View {
  readonly owner: Owner
  readonly now: number
  readonly conversations: Map<string, ConversationEntry>
  readonly runs: Map<string, RunEntry>
  /** The principal's own approvals outside runs. */
  readonly asked: Set<ApprovalEntry>
  readonly approvals: Map<string, ApprovalEntry>
}

const ensure = <V>(map: Map<string, V>, key: string, make: () => V): V => map.get(key) ?? map.set(key, make()).get(key)!

const find = <V>(map: Map<string, V>, id: string, what: string): Effect.Effect<V, NotFound> =>
  map.has(id) ? Effect.succeed(map.get(id)!) : Effect.fail(new NotFound({ message: `There is no such ${what}.` }))

const inOrder = <V>(map: Map<number, V>): Array<V> => [...map.keys()].sort((a, b) => a - b).map((key) => map.get(key)!)

const records = <A>(entries: Iterable<{ readonly record: A }>): Array<A> => Array.from(entries, ({ record }) => record)

const page = <Row>(rows: ReadonlyArray<Row>): PageSource<Row> => ({
  count: Effect.succeed(rows.length),
  slice: ({ offset, limit }) => Effect.sync(() => rows.slice(offset, offset + limit))
})

const duplicate = (what: string) => new StoreError({ message: `The store already holds this ${what}.` })

const isOpen = ({ status }: RunRecord) => ["running", "awaiting_approval", "step_limit"].includes(status)

const isHeld = ({ status, leaseUntil }: RunRecord, now: number) => status === "running" && leaseUntil > now

const isPending = ({ status, expiresAt }: Approval, now: number) => status === "pending" && expiresAt > now

const admits = (approval: Approval, principal: Owner, rights: ReadonlyArray<ApproverRight>) => {
  const owns = approval.owner.id === principal.id
  if (approval.decider === "owner") return owns
  if (approval.decider === "other_approver" && owns) return false
  return rights.some(({ agent, tool }) => agent === approval.agent && tool === approval.tool)
}

const snapshot = ({ record, conversation, steps, approvals }: RunEntry): RunSnapshot => ({
  run: record,
  messages: inOrder(conversation.messages),
  started: [...conversation.started],
  steps: inOrder(steps),
  approvals: records(approvals)
})

const withdraw = (run: RunEntry): void => {
  for (const approval of run.approvals) {
    const { status } = approval.record
    if (status === "pending" || status === "approved") approval.record = { ...approval.record, status: "withdrawn" }
  }
}

const usable = ({ asked, now }: View): Array<ApprovalEntry> =>
  [...asked].filter(({ record }) => record.status === "approved" && record.expiresAt > now)

const subRuns = ({ branches }: RunEntry): Array<RunEntry> => branches.flatMap(({ runs }) => runs)

const withSubRuns = (run: RunEntry): Array<RunEntry> => [run, ...subRuns(run).flatMap(withSubRuns)]

const dueOf = (owner: Owner, run: RunEntry, now: number, decidedBy: number): Array<DueRun> => {
  const runId = run.record.id
  if (run.record.status === "running") return isHeld(run.record, now) ? [] : [{ owner, runId }]
  return withSubRuns(run)
    .flatMap(({ approvals }) => approvals)
    .filter(({ record, isHeeded }) => !isHeeded && record.decision !== undefined && record.decision.at <= decidedBy)
    .map(({ record }) => ({ owner, runId, approvalId: record.id }))
}

const newConversation = (
  { id, agent, metadata, isListed = true }: Parameters<ConversationRepository["create"]>[0],
  now: number
): ConversationEntry => ({
  record: { id, agent, metadata: copy(metadata), createdAt: now, updatedAt: now },
  isListed,
  messages: new Map(),
  results: new Map(),
  started: new Set(),
  runs: []
})

const held = ({ runs }: View, { id, epoch }: Pick<RunRecord, "id" | "epoch">): Effect.Effect<RunEntry, LeaseLost> => {
  const run = runs.get(id)
  return run?.record.epoch === epoch && run.record.status === "running"
    ? Effect.succeed(run)
    : Effect.fail(new LeaseLost())
}

const wrapUp = (run: RunEntry): void => {
  withdraw(run)
  subRuns(run).forEach(cancel)
}

const cancel = (run: RunEntry): RunRecord => {
  if (!isOpen(run.record)) return run.record
  wrapUp(run)
  return (run.record = { ...run.record, status: "cancelled", epoch: run.record.epoch + 1 })
}

/** What in a change the store holds already. */
const repeated = (view: View, run: RunEntry, { step, message, approvals = [] }: RunChange): string | undefined => {
  if (step && run.steps.has(step.index)) return "step"
  if (message && run.conversation.messages.has(message.seq)) return "message"
  if (message?.callId !== undefined && run.conversation.results.has(message.callId)) return "result"
  if (approvals.some(({ id }) => view.approvals.has(id))) return "approval"
}

let added = 0

const apply = (view: View, run: RunEntry, change: RunChange): void => {
  const { started, events = [] } = change
  const [state, step, message] = [copy(change.state), copy(change.step), copy(change.message)]
  const approvals = copy(change.approvals ?? [])
  const leaseUntil = change.leaseUntil === 0 ? 0 : Math.max(change.leaseUntil ?? 0, run.record.leaseUntil)
  const lastEventId = events.at(-1)?.id ?? run.record.lastEventId
  const record = Object.assign({}, run.record, state, { leaseUntil, lastEventId })
  if (state && !state.error && record.error) delete (record as { error?: unknown }).error
  run.record = record
  if (step) run.steps.set(step.index, step)
  if (message) run.conversation.messages.set(message.seq, message)
  if (message?.callId !== undefined) run.conversation.results.set(message.callId, message)
  if (started !== undefined) run.conversation.started.add(started)
  for (const approval of approvals) {
    const entry = { record: { ...approval, owner: view.owner, runId: run.record.id }, place: ++added }
    run.approvals.push(entry)
    view.approvals.set(approval.id, entry)
  }
  for (const event of events) run.events.add(event)
}

/** Repositories that keep everything in this process. */
export const makeMemoryRepositories = (): Repositories => {
  const tenants = new Map<string, Tenant>()
  const keys = makeMemoryKeys()
  const audit = makeMemoryAudit()

  // Each operation checks and writes in one synchronous callback, which is what makes it atomic.
  const scoped = <A, E = never>(operation: (view: View) => Effect.Effect<A, E>): Scoped<A, E> =>
    Effect.flatMap(currentOwner, (owner) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const { approvals, owners } = ensure(tenants, owner.tenantId, () => ({
          approvals: new Map(),
          owners: new Map()
        }))
        const own = ensure(owners, owner.id, () => ({
          conversations: new Map(),
          runs: new Map(),
          asked: new Set<ApprovalEntry>()
        }))
        return operation({ owner, now, approvals, conversations: own.conversations, runs: own.runs, asked: own.asked })
      })
    )

  const conversations: ConversationRepository = {
    create: (conversation) =>
      scoped(({ conversations, now }) => {
        if (conversations.has(conversation.id)) return Effect.fail(duplicate("conversation"))
        return Effect.succeed(ensure(conversations, conversation.id, () => newConversation(conversation, now)).record)
      }),
    get: (id) => scoped((view) => Effect.map(find(view.conversations, id, "conversation"), ({ record }) => record)),
    list: scoped((view) =>
      Effect.succeed(
        page(
          records([...view.conversations.values()].filter(({ parent, isListed }) => isListed && !parent)).sort(
            (a, b) => b.updatedAt - a.updatedAt || (a.id < b.id ? -1 : 1)
          )
        )
      )
    ),
    messages: (id) =>
      scoped((view) =>
        Effect.map(find(view.conversations, id, "conversation"), ({ messages }) => page(inOrder(messages)))
      ),
    remove: (id) =>
      scoped((view) =>
        Effect.flatMapEager(find(view.conversations, id, "conversation"), ({ runs }) => {
          if (runs.some(({ record }) => isHeld(record, view.now))) return Effect.fail(busy())
          for (const run of runs.flatMap(withSubRuns)) {
            for (const { record } of run.branches) view.conversations.delete(record.id)
            for (const { record } of run.approvals) view.approvals.delete(record.id)
            view.runs.delete(run.record.id)
          }
          view.conversations.delete(id)
          return Effect.void
        })
      )
  }

  const runs: RunRepository = {
    begin: ({ id, conversationId, agent, leaseUntil, isAttended = false }, prompt, key) =>
      scoped(({ conversations, runs, owner, now }) =>
        Effect.flatMapEager(
          find(conversations, conversationId, "conversation"),
          (conversation): Effect.Effect<RunSnapshot, Conflict | StoreError> => {
            if (conversation.runs.some(({ record }) => isHeld(record, now))) return Effect.fail(busy())
            if (runs.has(id)) return Effect.fail(duplicate("run"))
            if (key && !keys.claim(owner, now, key)) return Effect.fail(new Conflict({ message: "The key is taken." }))
            conversation.runs.forEach(cancel)
            const seq = [...conversation.messages.keys()].reduce((last, seq) => Math.max(last, seq), 0) + 1
            conversation.messages.set(seq, { seq, runId: id, message: copy(prompt), createdAt: now })
            conversation.record = { ...conversation.record, updatedAt: now }
            const state = { status: "running", text: "", usage: Usage.zero } as const
            const record = { id, conversationId, agent, epoch: 1, leaseUntil, lastEventId: 0, createdAt: now, ...state }
            const run: RunEntry = {
              record,
              conversation,
              steps: new Map(),
              approvals: [],
              events: new MemoryEvents(),
              branches: [],
              isAttended
            }
            conversation.runs.push(run)
            runs.set(id, run)
            return Effect.succeed(snapshot(run))
          }
        )
      ),
    claim: ({ id, epoch, leaseUntil }) =>
      scoped(({ runs, now }) => {
        const run = runs.get(id)
        if (run?.record.epoch !== epoch || !isOpen(run.record) || isHeld(run.record, now)) {
          return Effect.fail(new LeaseLost())
        }
        run.record = { ...run.record, status: "running", epoch: epoch + 1, leaseUntil }
        return Effect.succeed(snapshot(run))
      }),
    commit: (worker, change) =>
      scoped((view) =>
        Effect.flatMapEager(held(view, worker), (run): Effect.Effect<void, LeaseLost | StoreError> => {
          const used = run.approvals.find(({ record }) => record.id === change.useApproval)
          if (change.useApproval !== undefined && used?.record.status !== "approved")
            return Effect.fail(new LeaseLost())
          const what = repeated(view, run, change)
          if (what !== undefined) return Effect.fail(duplicate(what))
          apply(view, run, change)
          if (used) used.record = { ...used.record, status: "used" }
          if (!isOpen(run.record)) wrapUp(run)
          change.audit?.forEach(audit.add)
          return Effect.void
        })
      ),
    renew: (worker, millis) =>
      scoped((view) =>
        Effect.mapEager(held(view, worker), (run) => apply(view, run, { leaseUntil: view.now + millis }))
      ),
    branch: (worker, conversation) =>
      scoped((view) =>
        Effect.mapEager(held(view, worker), (parent) => {
          if (view.conversations.has(conversation.id)) return
          const entry = { ...newConversation(conversation, view.now), parent }
          view.conversations.set(conversation.id, entry)
          parent.branches.push(entry)
        })
      ),
    cancel: (id) => scoped((view) => Effect.mapEager(find(view.runs, id, "run"), cancel)),
    get: (id) => scoped((view) => Effect.map(find(view.runs, id, "run"), ({ record }) => record)),
    hasResult: (id, callId) =>
      scoped((view) => Effect.succeed(view.runs.get(id)?.conversation.results.get(callId)?.runId === id)),
    events: (id, after) => scoped((view) => Effect.succeed(view.runs.get(id)?.events.after(after) ?? [])),
    due: ({ agents, decidedBy, limit }) =>
      Effect.map(Clock.currentTimeMillis, (now) =>
        [...tenants]
          .flatMap(([tenantId, { owners }]) =>
            [...owners].flatMap(([id, { runs }]) =>
              [...runs.values()]
                .filter(({ record, isAttended }) => !isAttended && agents.includes(record.agent))
                .flatMap((run) => dueOf({ tenantId, id }, run, now, decidedBy))
            )
          )
          .slice(0, limit)
      )
  }

  const approvals: ApprovalRepository = {
    get: (id) => scoped((view) => Effect.map(find(view.approvals, id, "approval"), ({ record }) => record)),
    ofRun: (runId) =>
      scoped(({ runs }) => {
        const all = runs.has(runId) ? withSubRuns(runs.get(runId)!).flatMap((run) => run.approvals) : []
        return Effect.succeed(records(all.sort((a, b) => a.place - b.place)))
      }),
    decidable: (rights) =>
      scoped(({ approvals, owner, now }) =>
        Effect.succeed(
          page(
            records(approvals.values())
              .filter((approval) => isPending(approval, now) && admits(approval, owner, rights))
              .sort((a, b) => a.createdAt - b.createdAt)
          )
        )
      ),
    decide: (id, status, decision) =>
      scoped(({ approvals, now }) =>
        Effect.flatMapEager(find(approvals, id, "approval"), (approval) =>
          isPending(approval.record, now)
            ? Effect.succeed((approval.record = { ...approval.record, status, decision: copy(decision) }))
            : Effect.fail(new Conflict({ message: "This approval was decided or withdrawn, or has expired." }))
        )
      ),
    heed: (id) =>
      scoped(({ approvals, owner }) => {
        const approval = approvals.get(id)
        if (approval?.record.owner.id === owner.id) approval.isHeeded = true
        return Effect.void
      }),
    ask: (approval) =>
      scoped(({ approvals, asked, owner, now }) => {
        for (const entry of asked) {
          if (entry.record.expiresAt + approvalRetentionMillis <= now) {
            asked.delete(entry)
            approvals.delete(entry.record.id)
          } else if (entry.isCurrent && entry.record.callId === approval.callId) {
            const { status, expiresAt } = entry.record
            entry.isCurrent = isPending(entry.record, now)
            if (status !== "used" && expiresAt > now) return Effect.succeed(entry.record)
          }
        }
        if (approvals.has(approval.id)) return Effect.fail(duplicate("approval"))
        const entry = { record: { ...copy(approval), owner }, isCurrent: true }
        asked.add(entry)
        approvals.set(approval.id, entry)
        return Effect.succeed(entry.record)
      }),
    usable: (tool) => scoped((view) => Effect.succeed(records(usable(view)).filter((record) => record.tool === tool))),
    use: (id) =>
      scoped((view) => {
        const entry = usable(view).find(({ record }) => record.id === id)
        if (entry) entry.record = { ...entry.record, status: "used" }
        return Effect.succeed(entry !== undefined)
      })
  }

  return {
    conversations,
    runs,
    approvals,
    keys: keys.repository,
    notes: makeMemoryNotes(),
    attachments: makeMemoryAttachments(conversations),
    spend: makeMemorySpend(),
    audit: audit.repository
  }
}
