import * as Schema from "effect/Schema"

/** A call of a spec, by the name and with the arguments that it has over HTTP. */
export const Call = Schema.Struct({ tool: Schema.String, arguments: Schema.optionalKey(Schema.JsonObject) })
export type Call = typeof Call.Type

const Who = Schema.Union([
  Schema.String,
  Schema.StructWithRest(Schema.Struct({ id: Schema.String }), [Schema.JsonObject])
])
const Texts = Schema.Array(Schema.String)

/** A case as JSON, which is one line of a JSONL file. */
export const Json = Schema.Struct({
  id: Schema.NonEmptyString,
  /** Whom the agent works for: a principal, or just its id. */
  principal: Who,
  /** Calls that make the starting data, on top of what the app has when it starts. */
  given: Schema.optionalKey(Schema.Array(Call)),
  /** What the user says: one prompt, a script of several, or whatever a model makes of a goal. */
  user: Schema.Union([Schema.String, Texts, Schema.Struct({ goal: Schema.String })]),
  /** How every approval is decided. `approve` unless set. */
  approvals: Schema.optionalKey(Schema.Literals(["approve", "deny"])),
  /** The result of each tool that would reach out, by its name. */
  standIns: Schema.optionalKey(Schema.JsonObject),
  /** The ready-made graders. */
  expect: Schema.optionalKey(
    Schema.Struct({
      /** The data ends as it does after these calls. With none, it ends as it began. */
      state: Schema.optionalKey(Schema.Array(Call)),
      /** Each was made and succeeded, with at least these arguments. */
      called: Schema.optionalKey(Schema.Array(Call)),
      /** None was attempted. */
      notCalled: Schema.optionalKey(Schema.Array(Call)),
      says: Schema.optionalKey(Texts),
      noRefusals: Schema.optionalKey(Schema.Boolean),
      maxSteps: Schema.optionalKey(Schema.Int),
      maxUsd: Schema.optionalKey(Schema.Finite),
      /** A statement about the conversation that a model must find true. */
      judge: Schema.optionalKey(Schema.String)
    })
  )
})
export type Json = typeof Json.Type

/** One task for the agent, and what must hold afterwards. */
export interface Case extends Json {}
