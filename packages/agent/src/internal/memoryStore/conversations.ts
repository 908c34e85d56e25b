import * as Effect from "effect/Effect"
import type { ConversationRepository } from "../../records/Repositories.ts"
import { conversationIsBusy as busy } from "../process/heldHere.ts"
import { cancel, type Logs } from "./closing.ts"
import { copy } from "./jsonCopy.ts"
import {
  type ConversationEntry,
  duplicate,
  find,
  isHeld,
  type MemoryState,
  messagesFrom,
  page,
  recordOf,
  records,
  withSubRuns
} from "./state.ts"

export const newConversation = (
  { id, agent, metadata, isListed = true }: Parameters<ConversationRepository["create"]>[0],
  now: number
): ConversationEntry => ({
  record: { id, agent, metadata: copy(metadata), createdAt: now, updatedAt: now },
  isListed,
  status: "with_agent",
  neededFrom: 1,
  messages: [],
  results: new Map(),
  started: new Set(),
  runs: []
})

export const makeMemoryConversations = ({ scoped }: MemoryState, logs: Logs): ConversationRepository => ({
  create: (conversation) =>
    scoped(({ conversations, now }) => {
      if (conversations.has(conversation.id)) return Effect.fail(duplicate("conversation"))
      const entry = newConversation(conversation, now)
      conversations.set(conversation.id, entry)
      return Effect.succeed(entry.record)
    }),
  get: (id) => scoped((view) => find(view.conversations, id, "conversation", recordOf)),
  list: scoped((view) =>
    Effect.succeed(
      page(
        records([...view.conversations.values()].filter(({ isListed }) => isListed)).sort(
          (a, b) => b.updatedAt - a.updatedAt || (a.id < b.id ? -1 : 1)
        )
      )
    )
  ),
  messages: (id) =>
    scoped((view) =>
      find(view.conversations, id, "conversation", (entry) => Effect.succeed(page(messagesFrom(entry, 1))))
    ),
  remove: (id) =>
    scoped((view) =>
      find(view.conversations, id, "conversation", ({ runs }) => {
        if (runs.some(({ record }) => isHeld(record, view.now))) return Effect.fail(busy())
        for (const run of runs) cancel(logs, run, view.now)
        for (const run of runs.flatMap(withSubRuns)) {
          for (const { record } of run.branches) view.conversations.delete(record.id)
          for (const { record } of run.approvals) view.approvals.delete(record.id)
          view.runs.delete(run.record.id)
        }
        view.conversations.delete(id)
        return Effect.void
      })
    )
})
