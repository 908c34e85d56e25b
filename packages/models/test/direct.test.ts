import { expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { LanguageModel, Prompt, type Response, Tool } from "effect/ai"
import { DirectModel } from "effect-spec-agents/models"

const request: DirectModel.Request = {
  prompt: Prompt.make("Hello."),
  tools: [Tool.dynamic("find", { parameters: { type: "object" } })],
  settings: { maxTokens: 7 }
}

const saying = (parts: ReadonlyArray<unknown>) =>
  DirectModel.make({
    generateText: () => Effect.succeed([]),
    streamText: ({ tools, toolChoice, toolCallValidation }, { maxTokens }, emit) => {
      const asked = JSON.stringify([tools.map(({ name }) => name), toolChoice, toolCallValidation, maxTokens])
      const all = [{ type: "text-delta", id: "asked", delta: asked }, ...parts]
      return Effect.sync(() => all.forEach((part) => emit(part as Response.StreamPartEncoded)))
    }
  })

const replyOf = (model: LanguageModel.LanguageModel) => {
  const parts: Array<DirectModel.Part> = []
  return Effect.as(
    DirectModel.ask(model, request, (part) => parts.push(part)),
    parts
  )
}

/** A copy of a model is not known as direct, so it is asked through Effect. */
const bothWays = (model: LanguageModel.LanguageModel) => [model, { ...model }].map(replyOf)

it.effect("a model is asked the same and says the same, directly and through Effect", () =>
  Effect.gen(function* () {
    const model = yield* saying([
      { type: "reasoning-delta", id: "r", delta: "Hm.", metadata: { vendor: { signature: "s" } } },
      { type: "text-start", id: "t" },
      { type: "text-delta", id: "t", delta: "Hi." },
      { type: "text-end", id: "t" },
      { type: "tool-params-delta", id: "1", delta: "{" },
      { type: "tool-call", id: "1", name: "find", params: "{" },
      { type: "tool-call", id: "2", name: "undeclared", params: {} },
      { type: "finish", reason: "stop", usage: { inputTokens: { total: 1 }, outputTokens: {} } },
      { type: "finish", reason: "stop", usage: { inputTokens: { stray: 1 }, outputTokens: { total: undefined } } }
    ])
    const [direct, wrapped] = yield* Effect.all(bothWays(model))
    expect(direct).toHaveLength(10)
    expect(direct).toStrictEqual(wrapped)
  })
)

it.effect.each([
  { type: "text-delta", id: "t", delta: 1 },
  { type: "reasoning-delta", delta: "No id." },
  { type: "text-delta", id: "t", delta: "Hi.", metadata: "none" },
  { type: "text-start" },
  { type: "finish", reason: "tired", usage: { inputTokens: {}, outputTokens: {} } },
  { type: "finish", reason: "stop" },
  { type: "tool-call", name: "find", params: {} },
  { type: "finish", reason: "stop", usage: { inputTokens: { total: 0.5 }, outputTokens: {} } }
])("a malformed $type is refused both ways", (part) =>
  Effect.gen(function* () {
    const errors = yield* Effect.forEach(bothWays(yield* saying([part])), (reply) => Effect.flip(reply))
    expect(errors.map(({ reason }) => reason._tag)).toEqual(["InvalidOutputError", "InvalidOutputError"])
  })
)

it.effect("a provider transformer sees a direct model's request", () =>
  Effect.gen(function* () {
    const parts = yield* replyOf(yield* saying([])).pipe(
      Effect.provideService(LanguageModel.CurrentProviderTransformer, {
        generateText: (next) => next,
        streamText: () => Stream.succeed({ type: "text-delta" as const, id: "t", delta: "Replaced." })
      })
    )
    expect(parts).toMatchObject([{ delta: "Replaced." }])
  })
)
