import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { type Agent, AgentStore, type Runs } from "effect-spec-agents/agent"
import type { Approval } from "#agent"
import { aroundTurn, follow, hasRun, rejoin, type Services, type Thread, type Turn } from "../thread/runs.ts"
import { chunksOf, staffChunks } from "./chunks.ts"
import type { PostedReply } from "./input.ts"
import { outlineOf } from "./outline.ts"
import type { Chunk } from "./protocol.ts"
import { unseenBy } from "./unseen.ts"

export type Chunks = Stream.Stream<Chunk, Agent.StartError, Services>

/** The answer to a POST, which a client can only take as one message: a new one, or the rest of the one that it posted. */
export const replyTo = (thread: Thread, turn: Turn, posted: PostedReply | undefined): Chunks => {
  const events = follow(thread, turn, 0)
  if (!posted) return chunksOf(turn.runId, events, new Map())
  const rest = Effect.gen(function* () {
    const sequels = posted.id === turn.runId ? [] : [...(yield* outlineOf(thread.id)).sequels]
    return chunksOf(turn.runId, events, new Map(sequels.filter(([, id]) => id === posted.id))).pipe(
      Stream.dropWhile((chunk) => chunk.type !== "start" || chunk.messageId !== posted.id),
      Stream.map(unseenBy(posted.parts)),
      Stream.flattenIterable
    )
  })
  return Stream.unwrap(rest)
}

const endsElsewhere = ({ decider, status }: Approval) => decider !== "owner" || status === "withdrawn"

const endsStream = ({ type }: Chunk) => type === "finish" || type === "error" || type === "abort"

/**
 * The replies that may have changed since a client got them: the newest, and those with an approval that the client
 * did not answer. One that has ended is among them, as it may have ended just after the page loaded its history.
 */
export const resumed: (thread: Thread) => Effect.Effect<Chunks | undefined, Runs.LookupError, Services> =
  Effect.fnUntraced(function* (thread) {
    const { approvals, runs } = yield* AgentStore
    const { prompts, callers, sequels, staffReplies } = yield* outlineOf(thread.id)
    const newest = prompts.at(-1)?.runId
    if (newest === undefined || !(yield* hasRun(thread, newest))) return undefined

    const changed = yield* Effect.filter(
      prompts.map(({ runId }) => runId).filter((runId) => callers.has(runId)),
      (runId) => Effect.map(approvals.ofRun(runId), (asked) => asked.some(endsElsewhere))
    )
    const open = (yield* runs.open(thread.id)).map(({ run }) => run.id)
    const runIds = yield* aroundTurn(thread, newest, [...changed, ...open])
    const replies = Stream.flatMap(Stream.fromArray(runIds), (runId) =>
      Stream.filter(
        chunksOf(runId, follow(thread, rejoin(runId), 0), sequels),
        (chunk) => runId === runIds.at(-1) || !endsStream(chunk)
      )
    )
    // A client adds a message that is new to it at the end, so these come after the replies and before the stream's end.
    const byStaff = staffReplies.flatMap(staffChunks)
    return Stream.flattenIterable(Stream.map(replies, (chunk) => (endsStream(chunk) ? [...byStaff, chunk] : [chunk])))
  })
