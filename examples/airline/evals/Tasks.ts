import { readFileSync } from "node:fs"
import { Schema } from "effect"
import { PromiseMount } from "effect-spec-agents"
import type { Case } from "effect-spec-agents/evals"
import { specs } from "../src/Airline.ts"

// The tasks of tau-bench, as cases.

export const Task = Schema.Struct({
  id: Schema.String,
  user_id: Schema.String,
  instruction: Schema.String,
  actions: Schema.Array(Schema.Struct({ name: Schema.String, arguments: Schema.JsonObject })),
  outputs: Schema.Array(Schema.String)
})
export type Task = typeof Task.Type

export const readLines = <A>(file: string, schema: Schema.Codec<A, unknown>): ReadonlyArray<A> =>
  readFileSync(file, "utf8")
    .split("\n")
    .flatMap((line, index) => {
      try {
        return line.trim() === "" ? [] : [Schema.decodeSync(Schema.fromJsonString(schema))(line)]
      } catch (error) {
        throw new Error(`${file}:${index + 1}: ${(error as Error).message}`)
      }
    })

/** The benchmark stops a conversation after so many answers of the agent's, and counts it as failed. */
export const mostSteps = 30

const plain = (text: string) => text.toLowerCase().replaceAll(",", "")

/** A trial passes when the data ends as it does after the task's actions, and each output stands in a reply. */
export const caseOf = ({ id, user_id, instruction, actions, outputs }: Task): Case.Case => ({
  id,
  principal: { id: user_id, role: "customer" },
  user: { goal: instruction },
  expect: {
    maxSteps: mostSteps,
    state: async ({ call }) => {
      for (const action of actions.filter(({ name }) => specs.get(name))) {
        // As in the benchmark, an action that is refused changes nothing, and the next one follows.
        await call(action.name, action.arguments).catch((error) => {
          if (!(error instanceof PromiseMount.Refused) || error.status >= 500) throw error
        })
      }
    }
  },
  graders: {
    // `says` would also count what the agent writes beside a call, which the benchmark's customer never sees.
    outputs: ({ replies }) => {
      const missing = outputs.filter((output) => !replies.some((reply) => plain(reply).includes(plain(output))))
      return missing.length === 0 || `No reply has ${missing.join(" or ")}.`
    }
  }
})
