import { Effect, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { agent, human, phase, step, Workflow } from "effect-spec-agents/workflows"
import { draftPrompt } from "./plan.ts"

/** The ledger app's workflow, as one release words it. Each step notes that it ran, and guards against no repeat. */
export const apologyOf = (release: number) =>
  Workflow.make(
    "apology",
    {
      description: `Credit a customer, and send an apology (release ${release}).`,
      args: { letter: Schema.String },
      result: Schema.String
    },
    Effect.fnUntraced(function* ({ letter }) {
      const sql = yield* SqlClient
      const noted = (name: string, text: string) =>
        step(name, {}, (key) =>
          sql`insert into letter_steps values (${letter}, ${name}, ${key}, ${release}, ${text})`.pipe(
            Effect.asVoid,
            // The cut connection is the check's doing, and a step that fails stays failed.
            Effect.eventually
          )
        )
      const draft = yield* phase(
        `Prepare ${release}`,
        Effect.andThen(noted("credit", ""), agent(draftPrompt(letter, release)))
      )
      if (yield* human(`Send this? ${draft}`, Schema.Boolean)) yield* noted("send", draft)
      return draft
    })
  )
