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
      // The benchmark gives new reservations these ids in turn, so a later action may name one.
      const [unused, newIds] = [["HATHAT", "HATHAU", "HATHAV"], new Map<unknown, unknown>()]
      for (const { name, arguments: args } of actions.filter(({ name }) => specs.get(name))) {
        const reservation_id = newIds.get(args.reservation_id)
        // As in the benchmark, an action that is refused changes nothing, and the next one follows.
        const result = await call(name, reservation_id ? { ...args, reservation_id } : args).catch((error) => {
          if (!(error instanceof PromiseMount.Refused) || error.status >= 500) throw error
        })
        if (result && name === "book_reservation") newIds.set(unused.shift() ?? "", result.reservation_id)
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
