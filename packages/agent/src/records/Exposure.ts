import * as Schema from "effect/Schema"

/** Where untrusted text came from: a tool, an attachment, a note, or an input that the app has named. */
export const Source = Schema.Struct({
  kind: Schema.Literals(["tool", "attachment", "note", "input"]),
  name: Schema.String
})
export type Source = typeof Source.Type

/** What is known of some text that a model is sent. */
export const Label = Schema.Struct({
  /** Set where a third party may have written some of it. Only the first sources are listed. */
  untrusted: Schema.optionalKey(Schema.Array(Source)),
  /** Where in its message that text stands, as in `items.*.body`. Without this, it may stand anywhere. */
  fields: Schema.optionalKey(Schema.Array(Schema.String)),
  private: Schema.optionalKey(Schema.Literal(true))
})
export type Label = typeof Label.Type

/** Where the conversation first had the value of one argument. */
export const Origin = Schema.Struct({
  /** In a plan, the step, from 1. */
  step: Schema.optionalKey(Schema.Int),
  path: Schema.Array(Schema.String),
  from: Schema.Literals(["user", "trusted", "untrusted", "nowhere"]),
  source: Schema.optionalKey(Source),
  /** The call whose result had it, and the field. */
  callId: Schema.optionalKey(Schema.String),
  field: Schema.optionalKey(Schema.String)
})
export type Origin = typeof Origin.Type

/** What an approver is told of a call that a model made after it had read untrusted text. */
export const Exposure = Schema.Struct({
  /** Why it waits: it writes, it could carry private data out of the app, or only for a reason other than that text. */
  reason: Schema.Literals(["write", "leaves_app", "policy"]),
  /** The reason and the sources, in words. */
  message: Schema.String,
  sources: Schema.Array(Source),
  origins: Schema.Array(Origin)
})
export type Exposure = typeof Exposure.Type
