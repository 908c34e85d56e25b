import { expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { AiError, LanguageModel } from "effect/ai"
import { ModelFailure } from "effect-spec-agents/models"
import { serve } from "./vendors.ts"

const isContextFull = (error: AiError.AiError) => ModelFailure.of(error).code === "context_full"

const refusal = (description: string) =>
  AiError.make({ module: "Test", method: "reply", reason: new AiError.InvalidRequestError({ description }) })

it.each([
  "input length and `max_tokens` exceed context limit: 178902 + 32000 > 200000",
  "Input is too long for requested model.",
  "This model's maximum context length is 8192 tokens. However, your messages resulted in 8545 tokens.",
  "Input tokens exceed the configured limit of 272000 tokens.",
  "The input token count exceeds the maximum number of tokens allowed 131072.",
  "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
  "Please reduce the length of the messages or completion.",
  "The input (34000 tokens) is longer than the model's context length (32768 tokens).",
  "Range of input length should be [1, 32768]"
])("the context is full: %s", (words) => expect(isContextFull(refusal(words))).toBe(true))

it.each([
  "max_tokens: 100000 > 64000, which is the maximum allowed number of output tokens",
  "Invalid 'tools': array too long. Expected an array with maximum length 128",
  "Too many tokens, please wait before trying again."
])("a shorter history would not cure: %s", (words) => expect(isContextFull(refusal(words))).toBe(false))

it.live("a full context is known where OpenAI tells of it inside a stream", () =>
  Effect.gen(function* () {
    const error = {
      type: "invalid_request_error",
      code: "context_length_exceeded",
      message: "Your input exceeds the context window of this model.",
      param: "input"
    }
    const body = `data: ${JSON.stringify({ type: "error", sequence_number: 2, error })}\n\n`
    const { layer } = yield* serve("openai", [{ status: 200, headers: { "content-type": "text/event-stream" }, body }])
    const failure = yield* LanguageModel.streamText({ prompt: "Hi." }).pipe(
      Stream.runDrain,
      Effect.flip,
      Effect.provide(layer)
    )
    expect(isContextFull(failure)).toBe(true)
  })
)
