import { Effect, Result, Schema } from "effect"
import { Agent } from "effect-spec-agents/agent"
import { agent, human, phase, pipeline, Workflow } from "effect-spec-agents/workflows"

const Ticket = Schema.Struct({ id: Schema.String, text: Schema.String })
const Category = Schema.Literals(["billing", "bug", "spam"])
const Verdict = Schema.Struct({
  send: Schema.Boolean,
  reply: Schema.optionalKey(Schema.String.annotate({ description: "A reply to send in place of the draft." }))
})
const Outcome = Schema.Struct({
  id: Schema.String,
  outcome: Schema.Literals(["approved", "held", "ignored", "failed"]),
  text: Schema.optionalKey(Schema.String)
})

const Classifier = Agent.make("classifier", {
  model: "anthropic:claude-haiku-5-5",
  reasoning: "none",
  maxTokens: 200,
  systemPrompt: "Classify the support ticket."
})
const Drafter = Agent.make("drafter", {
  model: "anthropic:claude-sonnet-5-5",
  reasoning: "low",
  maxTokens: 2000,
  systemPrompt: "Draft a short, kind reply to the support ticket. Promise nothing."
})

const draftAndReview = Effect.fnUntraced(function* (category: typeof Category.Type, ticket: typeof Ticket.Type) {
  if (category === "spam") return { outcome: "ignored" as const }
  const draft = yield* phase(`Draft ${ticket.id}`, agent(`[${category}] ${ticket.text}`, { using: Drafter }))
  const { send, reply = draft } = yield* human(`Send this reply to ${ticket.id}?\n${draft}`, Verdict)
  return { outcome: send ? ("approved" as const) : ("held" as const), text: reply }
})

export const Triage = Workflow.make(
  "triage",
  {
    description: "Classify tickets, draft a reply to each, and have a person review it.",
    args: { tickets: Schema.Array(Ticket).check(Schema.isMaxLength(50)) },
    result: Schema.Array(Outcome),
    budget: { agents: 100, concurrency: 4, tokens: 500_000, wallTime: "7 days" }
  },
  Effect.fnUntraced(function* ({ tickets }) {
    const results = yield* pipeline(
      tickets,
      ({ id, text }) => phase(`Classify ${id}`, agent(text, { using: Classifier, outputSchema: Category })),
      draftAndReview
    )
    return results.map((result, at) => ({
      id: tickets[at]!.id,
      ...Result.getOrElse(result, ({ message }) => ({ outcome: "failed" as const, text: message }))
    }))
  })
)
