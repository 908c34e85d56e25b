import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { AgentStore, Runs } from "effect-spec-agents/agent"
import { attachmentIdOf, partsOf, storedEvents, type StoredMessage } from "#agent"
import type { AtRest, Services } from "../thread/runs.ts"
import { chunksOf } from "./chunks.ts"
import { messageOf } from "./message.ts"
import { type Message, type Part, promptSuffix } from "./protocol.ts"

/** A chat's newest messages, oldest first. */
export interface History {
  readonly messages: ReadonlyArray<Message>
  /** Where there are earlier ones: the `before` that gets them. */
  readonly before?: number
}

const promptsInPage = 50
const rowsAtOnce = 200

/** The prompts before a `seq`, newest first, up to one more than a page holds. */
const promptsBefore = Effect.fnUntraced(
  function* (chatId: string, before: number) {
    const { count, slice } = yield* (yield* AgentStore).conversations.messages(chatId)
    const prompts: Array<StoredMessage> = []
    for (let end = Math.min(yield* count, before - 1); end > 0 && prompts.length <= promptsInPage; end -= rowsAtOnce) {
      const offset = Math.max(0, end - rowsAtOnce)
      const rows = yield* slice({ offset, limit: end - offset, ordering: [] })
      prompts.push(...rows.filter(({ message }) => message.role === "user").toReversed())
    }
    return prompts
  },
  Effect.catchTag("NotFound", () => Effect.succeed([]))
)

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
const replyOf = Effect.fnUntraced(function* (runId: string) {
  const rest: AtRest = { type: "at_rest", run: yield* Runs.get(runId) }
  const events = yield* storedEvents(yield* AgentStore, runId, 0)
  return messageOf(runId, yield* Stream.runCollect(chunksOf(runId, Stream.fromArray([...events, rest]))))
})

/** A chat that has not begun has no messages. `base` is the path that the routes are mounted under. */
export const historyOf: (
  chatId: string,
  before: number,
  base: string
) => Effect.Effect<History, Runs.LookupError, Services> = Effect.fnUntraced(function* (chatId, before, base) {
  const prompts = yield* promptsBefore(chatId, before)
  const page = prompts.slice(0, promptsInPage).toReversed()
  const turns = yield* Effect.forEach(
    page,
    (prompt) => Effect.map(replyOf(prompt.runId), (reply) => [promptOf(prompt, base), reply]),
    { concurrency: 4 }
  )
  return { messages: turns.flat(), ...(prompts.length > page.length && { before: page[0]!.seq }) }
})
