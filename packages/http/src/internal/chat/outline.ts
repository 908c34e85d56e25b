import * as Effect from "effect/Effect"
import { AgentStore, type Runs } from "effect-spec-agents/agent"
import { partsOf, type StoredMessage } from "#agent"
import type { Services } from "../thread/runs.ts"
import { type StaffReply, staffRepliesIn } from "../thread/staff.ts"

/** By the id of a call that still waited when the chat went on: the id of the message for what its run says next. */
export type Sequels = ReadonlyMap<string, string>

/** What the stored messages say of one page of a chat. */
export interface Outline {
  /** Oldest first. */
  readonly prompts: ReadonlyArray<StoredMessage>
  readonly hasEarlier: boolean
  /** Those that follow these prompts. */
  readonly staffReplies: ReadonlyArray<StaffReply>
  /** The runs that called a tool. */
  readonly callers: ReadonlySet<string>
  readonly sequels: Sequels
  /** The `seq` at which each sequel begins. */
  readonly places: ReadonlyMap<string, number>
}

const promptsInPage = 50
const rowsAtOnce = 200

const isPrompt = ({ message }: StoredMessage) => message.role === "user"

/** The rows up to a `seq`, back to past the first prompt of its page. */
const rowsThrough = Effect.fnUntraced(
  function* (chatId: string, seq: number) {
    const { count, slice } = yield* (yield* AgentStore).conversations.messages(chatId)
    const batches: Array<ReadonlyArray<StoredMessage>> = []
    let prompts = 0
    for (let end = Math.min(yield* count, seq); end > 0 && prompts <= promptsInPage + 1; end -= rowsAtOnce) {
      const offset = Math.max(0, end - rowsAtOnce)
      const rows = yield* slice({ offset, limit: end - offset, ordering: [] })
      prompts += rows.filter(isPrompt).length
      batches.unshift(rows)
    }
    return batches.flat()
  },
  Effect.catchTag("NotFound", () => Effect.succeed([]))
)

/** The page of the prompts before a `seq`, or the newest. A chat that has not begun has none. */
export const outlineOf: (chatId: string, before?: number) => Effect.Effect<Outline, Runs.LookupError, Services> =
  Effect.fnUntraced(function* (chatId, before = Infinity) {
    const rows = yield* rowsThrough(chatId, before)
    const [callers, sequels, places] = [new Set<string>(), new Map<string, string>(), new Map<string, number>()]
    const [open, overtaken] = [new Map<string, StoredMessage>(), new Map<string, string>()]
    for (const row of rows) {
      const { runId, seq, callId, message } = row
      if (callId !== undefined) open.delete(callId)
      if (message.role !== "user" && message.role !== "assistant") continue
      for (const [id, asker] of open) {
        if (asker.runId === runId) continue
        const sequel = `${asker.runId}:${asker.seq}`
        sequels.set(id, sequel)
        overtaken.set(asker.runId, sequel)
        open.delete(id)
      }
      const sequel = overtaken.get(runId)
      if (sequel !== undefined && !places.has(sequel)) places.set(sequel, seq)
      for (const part of partsOf(message)) {
        if (part.type !== "tool-call") continue
        open.set(part.id, row)
        callers.add(runId)
      }
    }
    const prompts = rows.filter((row) => isPrompt(row) && row.seq < before)
    const page = prompts.slice(-promptsInPage)
    return {
      prompts: page,
      staffReplies: staffRepliesIn(rows.filter(({ seq }) => seq > (page[0]?.seq ?? 0))),
      hasEarlier: prompts.length > promptsInPage,
      callers,
      sequels,
      places
    }
  })
