import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import { Conflict } from "effect-spec-agents"
import { Usage } from "effect-spec-agents/tools"
import { commitNotices } from "../../records/Notice.ts"
import type { DueRun, Owner, RunRecord } from "../../records/Records.ts"
import {
  LeaseLost,
  openCalls,
  outlastsPrompt,
  type RunChange,
  type RunRepository,
  type RunSnapshot
} from "../../records/Repositories.ts"
import type { StoreError } from "../../records/Scoped.ts"
import { conversationIsBusy as busy } from "../process/heldHere.ts"
import { copy } from "./jsonCopy.ts"
import { cancel, close, type Logs, wrapUp } from "./closing.ts"
import { newConversation } from "./conversations.ts"
import type { MemoryKeys } from "./keys.ts"
import type { MemorySpend } from "./spend.ts"
import {
  type ConversationEntry,
  duplicate,
  find,
  isHeld,
  isOpen,
  type MemoryState,
  messagesFrom,
  recordOf,
  records,
  type RunEntry,
  shutOut,
  type View,
  withSubRuns
} from "./state.ts"

const inOrder = <V>(map: Map<number, V>): Array<V> => [...map.keys()].sort((a, b) => a - b).map((key) => map.get(key)!)

const snapshot = ({ record, conversation, firstSeq, steps, approvals }: RunEntry): RunSnapshot => {
  const messages = messagesFrom(conversation, Math.min(conversation.neededFrom, firstSeq))
  const started = openCalls(messages).filter((id) => conversation.started.has(id))
  return { run: record, messages, started, steps: inOrder(steps), approvals: records(approvals) }
}

const dueOf = (owner: Owner, run: RunEntry, now: number, decidedBy: number): Array<DueRun> => {
  const runId = run.record.id
  if (run.record.status === "running") return isHeld(run.record, now) ? [] : [{ owner, runId }]
  return withSubRuns(run)
    .flatMap(({ approvals }) => approvals)
    .filter(({ unheededSince = Infinity }) => unheededSince <= decidedBy)
    .map(({ record }) => ({ owner, runId, approvalId: record.id }))
}

const unsettled = (root: RunEntry) =>
  withSubRuns(root)
    .filter(({ record }) => isOpen(record))
    .flatMap(({ approvals, conversation }) =>
      approvals.filter(({ record }) => !conversation.results.has(record.callId))
    )
    .sort((a, b) => a.place - b.place)

const openRuns = (conversation: ConversationEntry | undefined) =>
  conversation?.runs.filter(({ record }) => isOpen(record)) ?? []

const makeWay = (logs: Logs, run: RunEntry, now: number): void => {
  const approvals = unsettled(run)
  if (!outlastsPrompt(records(approvals), now)) return void cancel(logs, run, now)
  shutOut(run)
  for (const entry of approvals) {
    if (entry.record.status !== "pending" || entry.record.decider !== "owner") continue
    close(logs, entry, now)
    entry.unheededSince = now
  }
}

const held = <A, E>(
  { runs }: View,
  { id, epoch }: Pick<RunRecord, "id" | "epoch">,
  use: (run: RunEntry) => Effect.Effect<A, E>
): Effect.Effect<A, E | LeaseLost> => {
  const run = runs.get(id)
  return run?.record.epoch === epoch && run.record.status === "running" ? use(run) : Effect.fail(new LeaseLost())
}

/** What in a change the store holds already. */
const repeated = (view: View, run: RunEntry, { step, message, approvals = [] }: RunChange): string | undefined => {
  if (step && run.steps.has(step.index)) return "step"
  if (message && run.conversation.messages[message.seq]) return "message"
  if (message?.callId !== undefined && run.conversation.results.has(message.callId)) return "result"
  if (approvals.some(({ id }) => view.approvals.has(id))) return "approval"
}

const addLastWords = (view: View, { id, epoch }: Pick<RunRecord, "id" | "epoch">, change: RunChange) => {
  const run = view.runs.get(id)
  const isLast = run?.record.status === "cancelled" && run.record.epoch === epoch + 1 && !repeated(view, run, change)
  return isLast ? Effect.sync(() => apply(view, run, change)) : Effect.fail(new LeaseLost())
}

let added = 0

const apply = (view: View, run: RunEntry, change: RunChange): void => {
  const { state, step, started, events = [] } = change
  // These hold what providers and tools gave, which a database would change or keep apart.
  const [message, approvals] = [change.message && copy(change.message), change.approvals?.map(copy) ?? []]
  const leaseUntil = change.leaseUntil === 0 ? 0 : Math.max(change.leaseUntil ?? 0, run.record.leaseUntil)
  const lastEventId = events.at(-1)?.id ?? run.record.lastEventId
  // A new state has its own error or none.
  const before = state ? Struct.omit(run.record, ["error"]) : run.record
  run.record = { ...before, ...state, leaseUntil, lastEventId }
  if (step) run.steps.set(step.index, step)
  if (message) run.conversation.messages[message.seq] = message
  if (message?.becomes) run.conversation.status = message.becomes
  if (message?.neededFrom !== undefined) run.conversation.neededFrom = message.neededFrom
  if (message?.callId !== undefined) run.conversation.results.set(message.callId, message)
  if (started !== undefined) run.conversation.started.add(started)
  for (const approval of approvals) {
    const entry = { record: { ...approval, owner: view.owner, runId: run.record.id }, place: ++added }
    run.approvals.push(entry)
    view.approvals.set(approval.id, entry)
  }
  for (const event of events) run.events.push(event)
}

export const makeMemoryRuns = (
  { scoped, tenants }: MemoryState,
  keys: MemoryKeys,
  logs: Logs,
  spend: MemorySpend
): RunRepository => ({
  begin: (
    { id, conversationId, agent, master, leaseUntil, isAttended = false, opensConversation, label },
    prompt,
    key
  ) =>
    scoped(({ conversations, runs, owner, now }) => {
      const beginIn = (conversation: ConversationEntry): Effect.Effect<RunSnapshot, Conflict | StoreError> => {
        const earlier = openRuns(conversation)
        if (earlier.some(({ record }) => isHeld(record, now))) return Effect.fail(busy())
        if (runs.has(id)) return Effect.fail(duplicate("run"))
        if (key && !keys.claim(owner, now, key)) return Effect.fail(new Conflict({ message: "The key is taken." }))
        for (const run of earlier) makeWay(logs, run, now)
        const seq = Math.max(1, conversation.messages.length)
        conversation.messages[seq] = {
          seq,
          runId: id,
          ...copy({ message: prompt, ...(label && { label }) }),
          createdAt: now
        }
        conversation.record = { ...conversation.record, updatedAt: now }
        const state = { status: "running", text: "", usage: Usage.zero } as const
        const record = { id, conversationId, agent, epoch: 1, leaseUntil, lastEventId: 0, createdAt: now, ...state }
        const run: RunEntry = {
          record: master ? { ...record, master: copy(master) } : record,
          owner,
          conversation,
          firstSeq: seq,
          steps: new Map(),
          approvals: [],
          events: [],
          branches: [],
          isAttended
        }
        conversation.runs.push(run)
        conversations.set(conversationId, conversation)
        runs.set(id, run)
        return Effect.succeed(snapshot(run))
      }
      if (!opensConversation) return find(conversations, conversationId, "conversation", beginIn)
      if (conversations.has(conversationId)) return Effect.fail(duplicate("conversation"))
      return beginIn(newConversation({ id: conversationId, agent, metadata: {} }, now))
    }),
  claim: ({ id, epoch, leaseUntil }) =>
    scoped(({ runs, now }): Effect.Effect<RunSnapshot, LeaseLost | Conflict> => {
      const run = runs.get(id)
      if (run?.record.epoch !== epoch || !isOpen(run.record) || isHeld(run.record, now)) {
        return Effect.fail(new LeaseLost())
      }
      const others = openRuns(run.conversation).filter((other) => other !== run)
      if (others.some(({ record }) => isHeld(record, now))) return Effect.fail(busy())
      others.forEach(shutOut)
      run.record = { ...run.record, status: "running", epoch: epoch + 1, leaseUntil }
      return Effect.succeed(snapshot(run))
    }),
  commit: (worker, change) =>
    scoped((view) =>
      change.isLastWords
        ? addLastWords(view, worker, change)
        : held(view, worker, (run): Effect.Effect<void, LeaseLost | StoreError> => {
            const used = run.approvals.find(({ record }) => record.id === change.useApproval)
            if (change.useApproval !== undefined && used?.record.status !== "approved")
              return Effect.fail(new LeaseLost())
            const what = repeated(view, run, change)
            if (what !== undefined) return Effect.fail(duplicate(what))
            apply(view, run, change)
            if (used) used.record = { ...used.record, status: "used" }
            change.audit?.forEach(logs.audit.add)
            for (const notice of commitNotices(view.owner, worker.id, change)) logs.outbox.add(notice, view.now)
            if (!isOpen(run.record)) wrapUp(logs, run, view.now)
            for (const call of change.spend ?? []) spend.add(view.owner, call)
            return Effect.void
          })
    ),
  renew: (worker, millis) =>
    scoped((view) => held(view, worker, (run) => Effect.succeed(apply(view, run, { leaseUntil: view.now + millis })))),
  branch: (worker, conversation) =>
    scoped((view) =>
      held(view, worker, (parent) => {
        if (!view.conversations.has(conversation.id)) {
          const entry = newConversation({ ...conversation, metadata: {}, isListed: false }, view.now)
          view.conversations.set(conversation.id, entry)
          parent.branches.push(entry)
        }
        return Effect.void
      })
    ),
  cancel: (id) => scoped((view) => find(view.runs, id, "run", (run) => Effect.succeed(cancel(logs, run, view.now)))),
  get: (id) => scoped((view) => find(view.runs, id, "run", recordOf)),
  open: (conversationId) =>
    scoped(({ conversations }) =>
      Effect.succeed(
        openRuns(conversations.get(conversationId)).map((run) => ({
          run: run.record,
          approvals: records(unsettled(run))
        }))
      )
    ),
  hasResult: (id, callId) =>
    scoped((view) => Effect.succeed(view.runs.get(id)?.conversation.results.get(callId)?.runId === id)),
  result: (id, callId) => scoped((view) => Effect.succeed(view.runs.get(id)?.conversation.results.get(callId))),
  answered: (id, callIds) =>
    scoped((view) => Effect.succeed(callIds.filter((callId) => view.runs.get(id)?.conversation.results.has(callId)))),
  events: (id, after) =>
    scoped((view) => Effect.succeed(view.runs.get(id)?.events.filter((event) => event.id > after) ?? [])),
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
})
