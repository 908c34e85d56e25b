import * as Effect from "effect/Effect"
import type { RunOutcome } from "../../Capability.ts"
import { RunError } from "../../RunError.ts"
import type { Session } from "./session.ts"

export const invalidOutput = {
  code: "invalid_output",
  message: "The model's answer did not fit the output schema."
} as const

/** What to tell a model whose answer does not fit the `outputSchema`, for as long as it may try again. */
export const correctionOf = ({ agent, journal }: Session, text: string): Effect.Effect<string | undefined> => {
  if (!agent.output) return Effect.undefined
  const given = journal.transcript.turns.filter(({ stored }) => stored.runId === journal.run.id && stored.note)
  return given.length < (agent.outputRetries ?? 2)
    ? Effect.match(agent.output.read(text), { onFailure: (correction) => correction, onSuccess: () => undefined })
    : Effect.undefined
}

/** The outcome of a run whose model has given its last word. */
export const conclude = ({ agent, journal: { run } }: Session): Effect.Effect<RunOutcome, RunError> => {
  const outcome = { status: "completed", text: run.text } as const
  return agent.output
    ? Effect.mapBoth(agent.output.read(run.text), {
        onFailure: () => new RunError(invalidOutput),
        onSuccess: ({ json }) => ({ ...outcome, output: json })
      })
    : Effect.succeed(outcome)
}
