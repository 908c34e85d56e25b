import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { CurrentPrincipal } from "effect-spec-agents"
import { AgentStore, type Runs } from "effect-spec-agents/agent"
import { isStaffReply, type StoredMessage, textOf } from "#agent"

// What staff say in a conversation is among no run's events, so each protocol is given it from the messages.

export interface StaffReply {
  /** Always the same, so that a client holds it once. */
  readonly id: string
  readonly seq: number
  /** The run that it follows. */
  readonly runId: string
  readonly author: string
  readonly text: string
}

/** What the ids begin with of the replies that follow a run. */
export const staffPrefix = (runId: string): string => `${runId}:staff:`

export const staffRepliesIn = (rows: ReadonlyArray<StoredMessage>): ReadonlyArray<StaffReply> =>
  rows.filter(isStaffReply).map(({ seq, runId, author, message }) => ({
    id: staffPrefix(runId) + seq,
    seq,
    runId,
    author: author!,
    text: textOf(message)
  }))

/** A reply or a change of hands. Its id is its message's `seq`. */
interface StaffEvent {
  readonly id: number
  readonly type: "staff_replied" | "handed_over" | "handed_back"
  readonly author?: string
  readonly text?: string
}

const toEvents = ({ seq: id, author, becomes, message }: StoredMessage): ReadonlyArray<StaffEvent> => {
  const by = author !== undefined && { author }
  if (becomes) return [{ id, type: becomes === "handed_over" ? "handed_over" : "handed_back", ...by }]
  return by ? [{ id, type: "staff_replied", ...by, text: textOf(message) }] : []
}

const rowsAtOnce = 200
const pollInterval = "1 second"
/** A client then connects again, which has its sign-in checked afresh. */
const longestStream = "10 minutes"

/** What staff do in the caller's conversation after a `seq`. One that a chat client has yet to begin is waited for. */
export const staffEvents = (
  conversationId: string,
  after: number
): Stream.Stream<StaffEvent, Runs.LookupError, AgentStore | CurrentPrincipal> => {
  const next = Effect.gen(function* () {
    const rows = yield* (yield* AgentStore).conversations.messages(conversationId).pipe(
      Effect.flatMap(({ slice }) => slice({ offset: after, limit: rowsAtOnce, ordering: [] })),
      Effect.catchTag("NotFound", () => Effect.succeed([]))
    )
    after += rows.length
    if (rows.length === 0) yield* Effect.sleep(pollInterval)
    return rows.flatMap(toEvents)
  })
  return Stream.fromEffectRepeat(next).pipe(Stream.flattenIterable, Stream.interruptWhen(Effect.sleep(longestStream)))
}
