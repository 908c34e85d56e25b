import type * as Prompt from "effect/ai/Prompt"
import * as Effect from "effect/Effect"
import { invoke } from "#kernel"
import { isStaffReply } from "../../records/handOverMarks.ts"
import { RunError } from "../../RunError.ts"
import type { Blueprint } from "../blueprint/blueprint.ts"
import type { Session } from "../run/session.ts"
import { partsOf, textOf, type Turn } from "./transcript.ts"

// What capabilities make of users' prompts, before a history or a summary is built from them.

const leftOut = "[This message was refused, and is left out.]"

/** A turn's parts, as a model may see them. */
export const visibleParts = (
  { capabilities }: Blueprint,
  { stored, isRefused }: Turn
): ReadonlyArray<Prompt.PartEncoded> => {
  const { message } = stored
  // It stays on the assistant's side, where no user can forge it.
  if (isStaffReply(stored)) return [{ type: "text", text: `[A member of staff wrote:] ${textOf(message)}` }]
  if (message.role !== "user") return partsOf(message)
  if (isRefused) return [{ type: "text", text: leftOut }]
  const redact = (text: string) => capabilities.reduce((text, { redactPrompt }) => redactPrompt?.(text) ?? text, text)
  return partsOf(message).map((part) => (part.type === "text" ? { ...part, text: redact(part.text) } : part))
}

const judge = Effect.fnUntraced(function* ({ agent, journal, info }: Session, { stored }: Turn) {
  const text = partsOf(stored.message)
    .flatMap((part) => (part.type === "text" ? part.text : []))
    .join("\n")
  for (const { judgePrompt } of agent.capabilities) {
    const reason = judgePrompt && (yield* invoke(() => judgePrompt(text, info({})), RunError))
    if (reason === undefined) continue
    yield* journal.commit({ message: { message: { role: "system", content: leftOut }, refuses: stored.seq } })
    return reason
  }
})

/** Judges the prompts since the last reply: an earlier run may have been stopped before its verdict. */
export const judgePrompts: (session: Session) => Effect.Effect<void, RunError> = Effect.fnUntraced(function* (session) {
  const { turns } = session.journal.transcript
  for (const turn of turns.slice(turns.findLastIndex(({ stored }) => stored.message.role !== "user") + 1)) {
    const message = turn.isRefused ? "The message was refused." : yield* judge(session, turn)
    if (message !== undefined && turn.stored.runId === session.journal.run.id)
      return yield* new RunError({ code: "prompt_refused", message })
  }
})
