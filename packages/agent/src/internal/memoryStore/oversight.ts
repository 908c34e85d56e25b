import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import type { Conflict } from "effect-spec-agents"
import { conversationIsEmpty, handOverNotices } from "../../records/handOverMarks.ts"
import { whose } from "../../records/Notice.ts"
import type {
  OverseenConversation,
  OverseenRun,
  OversightFilter,
  OversightRepository
} from "../../records/OversightRepository.ts"
import type { StoredMessage } from "../../records/Records.ts"
import { conversationIsBusy } from "../process/heldHere.ts"
import type { Logs } from "./closing.ts"
import {
  type ConversationEntry,
  find,
  isHeld,
  type MemoryState,
  messagesFrom,
  page,
  shutOut,
  withSubRuns
} from "./state.ts"

type Listed = OverseenConversation | OverseenRun

/** Newest first, and of two at one time, the later added. */
const matching = <A extends Listed>(
  all: ReadonlyArray<A>,
  timeOf: (record: A) => number,
  { since = -Infinity, until = Infinity, ...fields }: OversightFilter<A["status"]>
) =>
  page(
    all
      .filter((record) => timeOf(record) >= since && timeOf(record) < until)
      .filter((record) =>
        Object.entries(fields).every(([name, value]) => value === undefined || value === Reflect.get(record, name))
      )
      .toReversed()
      .toSorted((a, b) => timeOf(b) - timeOf(a))
  )

const overseen = (ownerId: string, { record, status, isListed }: ConversationEntry): OverseenConversation => ({
  ...Struct.omit(record, ["metadata"]),
  ownerId,
  status,
  isListed
})

const withBranches = (root: ConversationEntry): ReadonlyArray<ConversationEntry> => [
  root,
  ...root.runs.flatMap(withSubRuns).flatMap(({ branches }) => branches)
]

export const makeMemoryOversight = ({ scoped, tenants }: MemoryState, { outbox }: Logs): OversightRepository => {
  const owners = scoped(({ owner }) => Effect.succeed([...tenants.get(owner.tenantId)!.owners]))
  const listed = Effect.map(owners, (all) =>
    all.flatMap(([ownerId, { conversations }]) =>
      [...conversations.values()].filter(({ isListed }) => isListed).map((entry) => overseen(ownerId, entry))
    )
  )
  const runs = Effect.map(owners, (all) =>
    all.flatMap(([ownerId, { runs }]) =>
      Array.from(runs.values(), ({ record }): OverseenRun => ({
        ...Struct.pick(record, ["id", "conversationId", "agent", "master", "status", "createdAt"]),
        ownerId
      }))
    )
  )

  return {
    conversations: (filter) =>
      Effect.map(listed, (all) => {
        // One owner's ties go by id, as in their own list.
        const ordered = filter.ownerId === undefined ? all : all.toSorted((a, b) => (a.id < b.id ? 1 : -1))
        return matching(ordered, ({ updatedAt }) => updatedAt, filter)
      }),
    conversation: (id) =>
      scoped(({ conversations, owner }) =>
        find(conversations, id, "conversation", (entry) => Effect.succeed(overseen(owner.id, entry)))
      ),
    interject: (id, from, what) =>
      scoped(({ conversations, owner, now }) =>
        find(conversations, id, "conversation", (entry): Effect.Effect<StoredMessage | undefined, Conflict> => {
          const last = entry.messages.at(-1)
          if (entry.status !== from) return Effect.undefined
          if (entry.runs.some(({ record }) => isHeld(record, now))) return Effect.fail(conversationIsBusy())
          if (!last) return Effect.fail(conversationIsEmpty())
          for (const run of entry.runs) shutOut(run)
          const stored = { ...what, seq: last.seq + 1, runId: last.runId, createdAt: now }
          entry.messages.push(stored)
          entry.status = what.becomes ?? from
          entry.record = { ...entry.record, updatedAt: now }
          const about = { ...whose(owner), agent: entry.record.agent, conversationId: id }
          for (const notice of handOverNotices(what, about)) outbox.add(notice, now)
          return Effect.succeed(stored)
        })
      ),
    runs: (filter) => Effect.map(runs, (all) => matching(all, ({ createdAt }) => createdAt, filter)),
    run: (id) =>
      Effect.flatMap(runs, (all) => find(new Map(all.map((run) => [run.id, run])), id, "run", Effect.succeed)),
    family: (id) =>
      scoped(({ conversations }) => {
        // A conversation is added before those under it, so the first that holds this one is the outermost.
        const families = Array.from(conversations.values(), withBranches)
        const family = families.find((entries) => entries.some(({ record }) => record.id === id)) ?? []
        return Effect.succeed(family.flatMap((entry) => messagesFrom(entry, 1)))
      })
  }
}
