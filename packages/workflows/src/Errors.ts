import * as Schema from "effect/Schema"

/** A sub-agent gave no answer. `code` is its run's, such as `budget_exceeded`, or else the status that it stopped in. */
export class AgentFailed extends Schema.TaggedError<AgentFailed>()("AgentFailed", {
  code: Schema.String,
  message: Schema.String,
  runId: Schema.optionalKey(Schema.String)
}) {}

/** How `result` reports an execution that was cancelled, or failed with an error that its workflow does not declare. */
export class WorkflowFailed extends Schema.TaggedError<WorkflowFailed>()("WorkflowFailed", {
  code: Schema.String,
  message: Schema.String
}) {}
