import { Predicate, Schema, Struct } from "effect"
import type { Case } from "effect-spec-agents/evals"
import { type ScriptedRequest, scriptedModel } from "effect-spec-agents/testing"
import { mostSteps } from "./Tasks.ts"

// A recorded conversation stands in for both the model and the customer. The specs and the data are real.

const Message = Schema.Struct({
  role: Schema.String,
  content: Schema.optional(Schema.NullOr(Schema.String)),
  tool_calls: Schema.optional(
    Schema.NullOr(
      Schema.Array(Schema.Struct({ function: Schema.Struct({ name: Schema.String, arguments: Schema.String }) }))
    )
  )
})

/** Its id is its task's, a dot, and the number of the trial. */
export const Recording = Schema.Struct({ id: Schema.String, messages: Schema.Array(Message) })
export type Recording = typeof Recording.Type

export const taskOf = ({ id }: Pick<Recording, "id">): string => id.replace(/\.[^.]*$/, "")

/** What the model says where the recording has nothing. */
const silence = "…"

/** Where a recorded result shows an id that the benchmark generated, and the field that has ours. */
const generated: Readonly<Record<string, readonly [pattern: RegExp, field: string]>> = {
  book_reservation: [/(?<="reservation_id": ?")[^"]+/, "reservation_id"],
  send_certificate: [/certificate_\w+/, "id"]
}

const play = ({ messages }: Recording) => {
  const turns = messages.flatMap(({ role }, at) => (role === "assistant" ? at : []))
  const newIds = new Map<string, string>()
  let answered = 0

  const learnIds = (results: ScriptedRequest["results"]) =>
    results.forEach(({ name, result }, index) => {
      const [pattern, field = ""] = generated[name] ?? []
      const recorded = pattern?.exec(messages[turns[answered - 1]! + 1 + index]?.content ?? "")?.[0]
      if (recorded && Predicate.hasProperty(result, field)) newIds.set(recorded, String(result[field]))
    })

  const model = scriptedModel(
    ({ results }) => {
      learnIds(results)
      const message = messages[turns[answered++] ?? -1]
      const calls = (message?.tool_calls ?? []).map(({ function: call }) => ({
        name: call.name,
        arguments: call.arguments.replace(/\w+/g, (word) => newIds.get(word) ?? word)
      }))
      return { text: message?.content || (calls.length > 0 ? [] : silence), calls }
    },
    { keep: 0 }
  )

  // The loop may end a turn that the recording went on with, as when a model repeats itself.
  const user = () => {
    if (answered >= turns.length) return undefined
    const before = messages[turns[answered]! - 1]
    return (before?.role === "user" && before.content?.trim()) || "Go on."
  }
  return { model: model.layer, user }
}

/**
 * The benchmark grades a conversation only once the customer has ended it or was transferred. One that it stops at its
 * limit scores 0, whatever the data says. A recording that is unfinished in any other way is graded as usual.
 */
const wasCutOff = ({ messages }: Recording) =>
  messages.filter(({ role }) => role === "assistant").length === mostSteps &&
  !messages.at(-1)?.content?.includes("###STOP###") &&
  !messages.some(({ tool_calls }) => tool_calls?.some((call) => call.function.name === "transfer_to_human_agents"))

/** A task's case under a recording's id, with that recording in place of the model and the customer. */
export const replaying = (live: Case.Case, recording: Recording): Case.Case => {
  const { model, user } = play(recording)
  // The replay may take more steps than the recording did, so the limit is held to the recording.
  const ended = () => !wasCutOff(recording) || `The conversation had not ended after ${mostSteps} steps.`
  const expect = Struct.omit(live.expect ?? {}, ["maxSteps"])
  return { ...live, id: recording.id, model: () => model, user, expect, graders: { ...live.graders, ended } }
}
