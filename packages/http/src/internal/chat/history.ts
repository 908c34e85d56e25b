import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { AgentStore, type Runs } from "effect-spec-agents/agent"
import { attachmentIdOf, briefRun, partsOf, storedEvents, type StoredMessage } from "#agent"
import type { AtRest, Services } from "../thread/runs.ts"
import { chunksOf, staffChunks } from "./chunks.ts"
import { messagesOf } from "./message.ts"
import { outlineOf, type Sequels } from "./outline.ts"
import { type Message, type Part, promptSuffix } from "./protocol.ts"

/** A chat's newest messages, oldest first. */
export interface History {
  readonly messages: ReadonlyArray<Message>
  /** Where there are earlier ones: the `before` that gets them. */
  readonly before?: number
}

const promptOf = ({ runId, message }: StoredMessage, base: string): Message => ({
  id: runId + promptSuffix,
  role: "user",
  parts: partsOf(message).flatMap((part): ReadonlyArray<Part> => {
    if (part.type === "text") return [{ type: "text", text: part.text }]
    if (part.type !== "file") return []
    return [
      {
        type: "file",
        mediaType: part.mediaType,
        filename: part.fileName,
        url: `${base}/attachments/${attachmentIdOf(part)}`
      }
    ]
  })
})

/** A reply is made from the chunks that streamed it, so that a chat looks the same after a reload. */
const replyOf = Effect.fnUntraced(function* (runId: string, sequels: Sequels) {
  const rest: AtRest = { type: "at_rest", run: yield* briefRun(runId) }
  const events = yield* storedEvents(yield* AgentStore, runId, 0)
  return messagesOf(yield* Stream.runCollect(chunksOf(runId, Stream.fromArray([...events, rest]), sequels)))
})

/** `base` is the path that the routes are mounted under. */
export const historyOf: (
  chatId: string,
  before: number | undefined,
  base: string
) => Effect.Effect<History, Runs.LookupError, Services> = Effect.fnUntraced(function* (chatId, before, base) {
  const { prompts, hasEarlier, staffReplies, sequels, places } = yield* outlineOf(chatId, before)
  const placed = (prompt: StoredMessage) =>
    Effect.map(replyOf(prompt.runId, sequels), ([reply, ...later]) => [
      { message: promptOf(prompt, base), place: prompt.seq },
      { message: reply!, place: prompt.seq },
      ...later.map((message) => ({ message, place: places.get(message.id) ?? Number.MAX_SAFE_INTEGER }))
    ])
  const byStaff = staffReplies.map((reply) => ({ message: messagesOf(staffChunks(reply))[0]!, place: reply.seq }))
  const all = [...(yield* Effect.forEach(prompts, placed, { concurrency: 4 })).flat(), ...byStaff]
  const messages = all.toSorted((one, other) => one.place - other.place).map(({ message }) => message)
  return { messages, ...(hasEarlier && { before: prompts[0]!.seq }) }
})
