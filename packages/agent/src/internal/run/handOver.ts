import * as Effect from "effect/Effect"
import type { RunOutcome } from "../../Capability.ts"
import { handOverMark, handOverNotices } from "../../records/handOverMarks.ts"
import { whose } from "../../records/Notice.ts"
import { ownerOf } from "../../records/Scoped.ts"
import { RunError } from "../../RunError.ts"
import type { Session } from "./session.ts"

/** What `HandOver` adds to its capability. */
export interface HandingOver {
  readonly handsOver?: true
}

/** Hands the conversation over if the model has asked for that. A crash in between leaves it to the next worker. */
export const heedHandOver = ({ agent, journal, run }: Session): Effect.Effect<void> => {
  const { asksForStaff, isHandedOver } = journal.transcript
  if (!asksForStaff || isHandedOver || !agent.capabilities.some((capability) => (capability as HandingOver).handsOver))
    return Effect.void
  const message = handOverMark("handed_over")
  const about = { ...whose(ownerOf(run.deps.user)), agent: run.agent, conversationId: run.conversationId }
  return journal.commit({ message, notices: handOverNotices(message, about) })
}

/** Ends a run without asking the model. A run that owes an output cannot complete without one. */
export const staySilent: (session: Session) => Effect.Effect<RunOutcome, RunError> = Effect.fnUntraced(function* ({
  agent,
  journal
}) {
  yield* journal.commit({ state: { handedOver: true } })
  if (!agent.output) return { status: "completed", text: journal.run.text } as const
  return yield* new RunError({
    code: "handed_over",
    message: "Staff have this conversation, so the agent gives no answer."
  })
})
