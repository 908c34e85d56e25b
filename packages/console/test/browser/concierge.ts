import { Context, Effect, Latch, Layer, Schema, Stream } from "effect"
import { AiError, LanguageModel } from "effect/ai"
import { Agent, AgentTool, Memory } from "effect-spec-agents/agent"
import { type ScriptedReply, type ScriptedRequest, scriptedModel } from "effect-spec-agents/testing"
import { agent, human, parallel, phase, Workflow } from "effect-spec-agents/workflows"
import { ModelResolver } from "#agent"
import { startVendor, vendorModel } from "./vendor.ts"

// What the airline lacks: memory, a sub-agent, a workflow, and a scripted model that a test can hold in mid-reply.

const Scout = Agent.make("scout", { model: "scripted:concierge" })

export const Concierge = Agent.make("concierge", {
  model: "scripted:concierge",
  tools: [AgentTool.make(Scout, { description: "Looks things up." })],
  capabilities: [Memory.make()]
})

export const PlanTrip = Workflow.make(
  "plan_trip",
  { description: "Plan a trip.", args: { city: Schema.String }, result: Schema.Boolean },
  ({ city }) =>
    Effect.andThen(
      phase("Research", parallel(["Hotels", "Sights"].map((topic) => agent(`${topic} in ${city}`, { using: Scout })))),
      phase("Review", human("Shall I book it?", Schema.Boolean))
    )
)

/** The story stops before its second half until this opens. */
export const secondHalf = Latch.makeUnsafe()

const usage = { inputTokens: 1200, outputTokens: 180 }
const overloaded = AiError.make({
  module: "script",
  method: "reply",
  reason: new AiError.InternalProviderError({ description: "Overloaded." })
})
let tries = 0

const reply = ({ prompt, results: [result] }: ScriptedRequest): ScriptedReply => {
  if (prompt === "Tell a story.") return { text: ["Once upon a time, ", "they all flew home."], usage }
  if (prompt !== "Plan my weekend.") return { text: `Echo: ${prompt}`, usage }
  if (!result && tries++ % 2 === 0) return { error: overloaded }
  if (!result) {
    const note = { name: "memory_write", arguments: { name: "seat", text: "Prefers the aisle." } }
    return {
      reasoning: "A scout would know.",
      calls: [note, { name: "scout", arguments: { prompt: "Chicago" } }],
      usage
    }
  }
  const table = "| Day | Plan |\n|---|---|\n| Saturday | The lakefront |\n| Sunday | Fly home on `EA110` |"
  return { text: `Here is a weekend in **Chicago**:\n\n${table}\n\n- Pack a coat\n- Leave by ten`, usage }
}

const script = scriptedModel(
  (request) =>
    Effect.delay(
      Effect.sync(() => reply(request)),
      50
    ),
  { keep: 0 }
)

export const ModelLive = Layer.effect(
  ModelResolver,
  Effect.gen(function* () {
    const [services, vendor] = [yield* Layer.build(script.layer), yield* startVendor]
    const model = Context.get(services, LanguageModel.LanguageModel)
    const streamText = (options: never) =>
      Stream.tap(Stream.rechunk(model.streamText(options), 1), (part) =>
        part.type === "text-delta" && part.delta === "they all flew home." ? secondHalf.await : Effect.void
      )
    const scripted = Context.add(services, LanguageModel.LanguageModel, { ...model, streamText } as never)
    return (id: string) => Effect.succeed(id === vendorModel ? vendor : scripted)
  })
)
