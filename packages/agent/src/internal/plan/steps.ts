import type { ToolUse, Transcript } from "../conversation/transcript.ts"

// A plan is read from the stored calls, so it outlasts a pause, a crash and a summary.

export const applyPlan = "apply_plan"
export const discardPlan = "discard_plan"

const opening = "Planned as step "

/** The note on a step's result. It also marks the call as a step, since no tool or wrapper can write a note. */
export const stepNote = (number: number): string =>
  `${opening}${number}. Nothing is applied until ${applyPlan} has been approved.`

export const isStepNote = (note: string | undefined): boolean => note?.startsWith(opening) === true

// A plan that waits for staff is theirs to decide, so later steps begin another.
const endsPlan = ({ name, result, started, isDeferred }: ToolUse) =>
  name === applyPlan
    ? started || isDeferred || result !== undefined
    : name === discardPlan && result?.isFailure === false

/** The steps of the plan as it stands after these calls. */
export const stepsAfter = (calls: ReadonlyArray<ToolUse>): ReadonlyArray<ToolUse> =>
  calls.slice(calls.findLastIndex(endsPlan) + 1).filter(({ result }) => isStepNote(result?.note))

/** The steps of the plan as it stands when this call has its turn. */
export const stepsBefore = ({ turns }: Transcript, callId: string): ReadonlyArray<ToolUse> => {
  const calls = turns.flatMap((turn) => turn.calls)
  const earlier = calls.slice(
    0,
    calls.findLastIndex(({ id }) => id === callId)
  )
  return stepsAfter(earlier)
}
