import { Effect, Schema } from "effect"
import { Agent } from "effect-spec-agents/agent"

const Plain = Agent.make("plain", {})
const Counting = Plain.with({ outputSchema: Schema.Struct({ count: Schema.Int }) })

// The type follows the schema through further overrides and into a conversation.
export const count = Effect.map(Counting.with({ maxTokens: 9 }).withConversation("c").handle("Count."), (run): number =>
  run.status === "completed" ? run.output.count : 0
)

// @ts-expect-error A paused run has no output.
export const unchecked = Effect.map(Counting.handle("Count."), (run) => run.output.count)

// @ts-expect-error An agent's tools cannot be overridden.
Plain.with({ maxTokens: 9, tools: [] })

// An agent that names its model needs none from the app.
export const own: Agent.Agent = Plain.with({ model: "openai:gpt-5" })
