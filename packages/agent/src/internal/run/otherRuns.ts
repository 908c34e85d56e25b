import * as Effect from "effect/Effect"
import type { OpenRun } from "../../records/Repositories.ts"
import { denied, resultMessage } from "../call/results.ts"
import { unfinished } from "../conversation/history.ts"
import type { ToolResult, ToolUse } from "../conversation/transcript.ts"
import type { Session } from "./session.ts"

// A run that waits for staff stays open while its conversation goes on. The runs take turns, one worker at a time.

const stillWaiting = "[Earlier calls still wait for a decision.]"
const goOn = "A notice from the system, not from the user. Finish what is left of the earlier request, if anything is."

/** What became of another run's call, if it will never run. A denial is left to that run, which also audits it. */
const endOf = (session: Session, call: ToolUse, itsRun: OpenRun | undefined): ToolResult | undefined => {
  if (!itsRun) return call.isDeferred ? unfinished(call) : undefined
  const approval = itsRun.approvals.findLast(({ runId, callId }) => runId === itsRun.run.id && callId === call.id)
  return approval?.status === "withdrawn" || approval?.status === "expired" ? denied(session, approval) : undefined
}

/** Stores where the unanswered calls of the conversation's other runs stand, so that the model is told. */
export const noteOtherRuns: (session: Session) => Effect.Effect<void> = Effect.fnUntraced(function* (session) {
  const { journal, store } = session
  const unanswered = journal.transcript.turns
    .filter(({ stored, calls }) => stored.runId !== journal.run.id && calls.some(({ result }) => !result))
    .flatMap(({ stored: { runId }, calls }) => calls.filter(({ result }) => !result).map((call) => ({ runId, call })))
  if (unanswered.length === 0) return
  const open = yield* journal.asOwner(store.runs.open(journal.run.conversationId))
  const defers: Array<string> = []
  for (const { runId, call } of unanswered) {
    const itsRun = open.find(({ run }) => run.id === runId)
    const end = endOf(session, call, itsRun)
    if (end) yield* journal.commit({ message: resultMessage(call, end) })
    else if (itsRun && !call.isDeferred) defers.push(call.id)
  }
  if (defers.length > 0)
    yield* journal.commit({ message: { message: { role: "system", content: stillWaiting }, defers } })
})

/** A history may not end with a reply, as it does where another run or staff have had the last word. */
export const retakeTurn = ({ journal }: Session): Effect.Effect<void> => {
  const { stored } = journal.transcript.last
  const isOthersReply = stored.runId !== journal.run.id && stored.message.role === "assistant"
  return isOthersReply || stored.becomes
    ? journal.commit({ message: { message: { role: "assistant", content: [] }, note: goOn } })
    : Effect.void
}
