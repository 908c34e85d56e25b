import { expect, it } from "@effect/vitest"
import { Cause, Effect, Layer, Schema, Stream } from "effect"
import { LanguageModel } from "effect/ai"
import { Agent, AgentStore } from "effect-spec-agents/agent"
import {
  instructionCapturingModel,
  layerPrincipal,
  type ScriptedModel,
  scriptedModel,
  streamingToolCallingModel,
  toolCallingModel
} from "effect-spec-agents/testing"
import { Tool } from "effect-spec-agents/tools"

const Double = Tool.make("double", {
  description: "Double a number.",
  parameters: { n: Schema.Int },
  handler: ({ n }) => Effect.succeed(2 * n)
})
const Adder = Agent.make("adder", { systemPrompt: "Add.", tools: [Double] })
const double = (n: number) => ({ name: "double", arguments: { n } })
const using = (model: ScriptedModel) =>
  Effect.provide(Layer.mergeAll(model.layer, AgentStore.layerMemory, layerPrincipal("ada")))

it.effect("a script answers in order, its turns see what was asked, and each request is kept", () =>
  Effect.gen(function* () {
    const model = scriptedModel([
      { calls: [double(2)] },
      ({ results }, index) => Effect.succeed(`${results[0]!.result} at ${index}`)
    ])
    expect((yield* using(model)(Adder.handle("Twice two?"))).text).toBe("4 at 1")
    expect(model.requests).toMatchObject([
      {
        instructions: "Add.",
        prompt: "Twice two?",
        results: [],
        tools: [{ name: "double", description: "Double a number.", parameters: Double.inputSchema }]
      },
      { prompt: "Twice two?", results: [{ name: "double", result: 4, isFailure: false }] }
    ])
  })
)

it.effect("asking past the end of a script is a defect that says so", () =>
  Effect.gen(function* () {
    const cause = yield* Effect.flip(
      Effect.sandbox(using(scriptedModel([]))(LanguageModel.generateText({ prompt: "Hello." })))
    )
    expect(Cause.pretty(cause)).toContain("The scripted model has no turn 1")
  })
)

it.effect("it is a LanguageModel like any other", () =>
  Effect.gen(function* () {
    const model = scriptedModel([
      { reasoning: "Hm.", text: ["He", "llo"], finish: "length", usage: { outputTokens: 2 } }
    ])
    expect(yield* using(model)(LanguageModel.generateText({ prompt: "Hello." }))).toMatchObject({
      text: "Hello",
      reasoningText: "Hm.",
      finishReason: "length",
      usage: { outputTokens: { total: 2 } }
    })
  })
)

it.effect("it answers for an agent that names a model of its own", () =>
  Effect.gen(function* () {
    const agent = Agent.make("named", { model: "nowhere:large" })
    expect((yield* using(scriptedModel(["Scripted."]))(agent.handle("Hello."))).text).toBe("Scripted.")
  })
)

it.effect("toolCallingModel meets every prompt with its calls, then gives the results or its answer", () =>
  Effect.gen(function* () {
    const twice = Effect.gen(function* () {
      const first = yield* Adder.handle("One.")
      return [first.text, (yield* Adder.withConversation(first.conversationId).handle("Two.")).text]
    })
    expect(yield* using(toolCallingModel([double(1), double(2)]))(twice)).toEqual(["2\n4", "2\n4"])
    expect(yield* using(toolCallingModel(double(1), "Done."))(twice)).toEqual(["Done.", "Done."])
  })
)

it.effect.each([toolCallingModel, streamingToolCallingModel])(
  "a stock model answers a refusal with its corrected arguments, once",
  (stock) =>
    Effect.gen(function* () {
      const wrong = { name: "double", arguments: { n: "four" } }
      const textOf = (model: ScriptedModel) => Effect.map(using(model)(Adder.handle("Go.")), ({ text }) => text)
      const right = { ...double(1), corrected: { n: 9 } }
      expect(yield* textOf(stock([right, { ...wrong, corrected: { n: 4 } }]))).toBe("2\n8")
      const corrected = (refusal: unknown) => ({ n: JSON.stringify(refusal).includes("invalid_arguments") ? 5 : 0 })
      expect(yield* textOf(stock({ ...wrong, corrected }))).toBe("10")
      const stubborn = stock({ ...wrong, corrected: { n: "five" } })
      expect(yield* textOf(stubborn)).toContain("invalid_arguments")
      expect(stubborn.requests).toHaveLength(3)
    })
)

it.effect("streamingToolCallingModel streams its answer word by word", () =>
  Effect.gen(function* () {
    const events = yield* using(streamingToolCallingModel(double(1), "It is two."))(
      Stream.runCollect(Adder.stream("Go."))
    )
    expect(events.flatMap((event) => (event.type === "text_delta" ? [event.delta] : []))).toEqual([
      "It ",
      "is ",
      "two."
    ])
  })
)

it.effect("instructionCapturingModel keeps the instructions of each request", () =>
  Effect.gen(function* () {
    const model = instructionCapturingModel()
    yield* using(model)(Effect.andThen(Adder.handle("One."), Agent.make("bare", {}).handle("Two.")))
    expect(model.instructions).toEqual(["Add.", ""])
  })
)

it.effect("with `keep`, only the newest requests are kept, and the script goes on in order", () =>
  Effect.gen(function* () {
    const model = scriptedModel(["One.", "Two.", "Three."], { keep: 1 })
    const replies = yield* Effect.forEach(["a", "b", "c"], (prompt) => LanguageModel.generateText({ prompt })).pipe(
      Effect.provide(model.layer)
    )
    expect(replies.map(({ text }) => text)).toEqual(["One.", "Two.", "Three."])
    expect(model.requests.map(({ prompt }) => prompt)).toEqual(["c"])
  })
)
