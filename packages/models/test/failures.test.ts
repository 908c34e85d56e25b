import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
import { describe, expect, it } from "@effect/vitest"
import { Deferred, Duration, Effect, Fiber, Stream } from "effect"
import { LanguageModel, Tool, Toolkit } from "effect/ai"
import { ModelFailure, Models } from "effect-spec-agents/models"
import { inspect } from "node:util"
import { apiKey, type Reply, serve, type Vendor, vendors } from "./vendors.ts"
import { googleError } from "./wire/google.ts"

const stream = LanguageModel.streamText({ prompt: "Hi" })

/** The error that a reply leads to, which is the same whether or not the call streams. */
const failureOf = Effect.fnUntraced(function* (vendor: Vendor, reply: Reply) {
  const { layer, requests } = yield* serve(vendor, () => reply)
  const [streamed, whole] = yield* Effect.all([
    Effect.flip(Stream.runDrain(stream)),
    Effect.flip(LanguageModel.generateText({ prompt: "Hi" }))
  ]).pipe(Effect.provide(layer))
  expect(whole.reason._tag).toBe(streamed.reason._tag)
  expect(requests, "the bridge never retries").toHaveLength(2)
  return streamed
})

describe.each(vendors)("%s", (vendor) => {
  it.effect.each([408, 409, 429, 500, 502, 503, 529])("%i is retryable", (status) =>
    Effect.gen(function* () {
      expect(yield* failureOf(vendor, { status })).toMatchObject({ isRetryable: true, retryAfter: undefined })
    })
  )

  it.effect.each([400, 401, 403, 404, 413, 422])("%i is final, and says why", (status) =>
    Effect.gen(function* () {
      const error = yield* failureOf(vendor, { status, message: "Not like this", headers: { "retry-after": "1" } })
      expect(error.isRetryable).toBe(false)
      expect(error.message).toContain("Not like this")
    })
  )

  it.effect("a spent quota is final", () =>
    Effect.gen(function* () {
      expect((yield* failureOf(vendor, "spent-quota")).reason._tag).toBe("QuotaExhaustedError")
    })
  )

  it.effect("a 503 carries its Retry-After", () =>
    Effect.gen(function* () {
      const error = yield* failureOf(vendor, { status: 503, headers: { "retry-after": "7" } })
      expect(error).toMatchObject({ isRetryable: true, retryAfter: Duration.seconds(7) })
    })
  )

  it.effect("a connection dropped before the reply is retryable", () =>
    Effect.gen(function* () {
      expect((yield* failureOf(vendor, "drop")).reason).toMatchObject({ _tag: "NetworkError", isRetryable: true })
    })
  )

  it.effect.each(
    (["drop", "close", "error"] as const).flatMap((breakOff) => [{ breakOff }, { breakOff, text: "Half an ans" }])
  )("a stream that breaks off is retryable and never finishes normally: %j", (reply) =>
    Effect.gen(function* () {
      const { layer } = yield* serve(vendor, [reply])
      const endings: Array<string> = []
      const error = yield* stream.pipe(
        Stream.runForEach((part) => Effect.sync(() => part.type === "finish" && endings.push(part.reason))),
        Effect.flip,
        Effect.provide(layer)
      )
      expect(error.isRetryable).toBe(true)
      expect(endings.filter((reason) => reason !== "error")).toEqual([])
      if (reply.breakOff === "error") expect(error.message).toContain("Overloaded")
    })
  )

  it.effect.each(["hang", { text: "Half an ans", breakOff: "hang" }] as const)(
    "interruption aborts the request: %j",
    (reply) =>
      Effect.gen(function* () {
        const underWay = yield* Deferred.make<void>()
        const { layer, requests } = yield* serve(vendor, () => {
          if (reply === "hang") Deferred.doneUnsafe(underWay, Effect.void)
          return reply
        })
        const fiber = yield* stream.pipe(
          Stream.runForEach((part) =>
            part.type === "text-delta" ? Deferred.succeed(underWay, undefined) : Effect.void
          ),
          Effect.provide(layer),
          Effect.forkChild
        )
        yield* Deferred.await(underWay)
        yield* Fiber.interrupt(fiber)
        yield* Effect.promise(() => expect(requests[0]?.closed).resolves.toBeDefined())
      })
  )

  if (vendor !== "openai-compatible") {
    it.effect.each([401, 429, 500])("a key that a %i echoes stays out of the error", (status) =>
      Effect.gen(function* () {
        const error = yield* failureOf(vendor, { status, message: `Wrong key: ${apiKey}` })
        const shown = inspect(error, { depth: null, showHidden: true }) + JSON.stringify(error)
        expect(shown).toContain("Wrong key: <redacted>")
        expect(shown).not.toContain(apiKey)
      })
    )
  }
})

const saying = (status: number, message: string, code?: string) => ({ status, body: { error: { message, code } } })

it.effect.each<[ModelFailure.Code, Vendor, ReturnType<typeof saying>]>([
  ["unknown_model", "anthropic", saying(404, "model: claude-nope")],
  ["unknown_model", "openai", saying(400, "It does not exist.", "model_not_found")],
  ["unknown_model", "openai", saying(403, "The project has no access to it.", "model_not_found")],
  ["unknown_model", "openai-compatible", saying(400, "acme/nope is not a valid model ID")],
  ["request_refused", "openai-compatible", saying(404, "No endpoints found that support tool use.")],
  ["request_refused", "openai-compatible", saying(404, "No endpoints found matching your data policy for this model")],
  ["wrong_address", "google", saying(404, "Not Found")],
  ["key_refused", "anthropic", saying(401, "invalid x-api-key")],
  ["key_refused", "google", saying(400, "API key not valid. Please pass a valid API key.")],
  ["quota_exhausted", "anthropic", saying(400, "Your credit balance is too low to access the Anthropic API.")],
  ["quota_exhausted", "openai-compatible", saying(402, "Pay first")],
  ["rate_limited", "openai", saying(429, "Slow down")],
  ["provider_down", "anthropic", saying(529, "Overloaded")],
  ["content_filtered", "openai", saying(400, "The response was filtered.", "content_filter")],
  ["content_filtered", "openai-compatible", saying(403, "Your input was flagged for violence")],
  ["max_tokens_refused", "anthropic", saying(400, "max_tokens: 100000 > 64000, which is the maximum allowed")],
  ["request_refused", "openai", saying(400, "Invalid max_output_tokens: too low. Expected a value >= 16")]
])("the cause is %s where %s says %j, and its words are kept apart", ([code, vendor, reply]) =>
  Effect.gen(function* () {
    const failure = ModelFailure.of(yield* failureOf(vendor, reply))
    expect(failure).toMatchObject({ code, status: reply.status })
    expect(failure.detail).toMatch(new RegExp(`^HTTP ${reply.status}.*${reply.body.error.message}`))
    expect(failure.message).not.toContain(reply.body.error.message)
  })
)

it.effect.each([
  [503, "false", false, "provider_down"],
  [429, "false", false, "rate_limited"],
  [400, "true", true, "provider_down"]
] as const)("a server's own advice on retrying is followed: %j", ([status, advice, isRetryable, code]) =>
  Effect.gen(function* () {
    const error = yield* failureOf("anthropic", { status, headers: { "x-should-retry": advice } })
    expect([error.isRetryable, ModelFailure.of(error).code]).toEqual([isRetryable, code])
  })
)

it.effect("an error inside a stream is read by the status that it names", () =>
  Effect.gen(function* () {
    const body = `data: ${JSON.stringify({ error: { code: 400, message: "Not like this" } })}\n\n`
    const headers = { "content-type": "text/event-stream" }
    const { layer } = yield* serve("openai-compatible", [{ status: 200, headers, body }])
    const error = yield* Stream.runDrain(stream).pipe(Effect.flip, Effect.provide(layer))
    expect([error.isRetryable, ModelFailure.of(error).code]).toEqual([false, "request_refused"])
  })
)

it.effect("a sign-in that fails before any request is a refused key", () =>
  Effect.gen(function* () {
    const apiKey = () => Promise.reject(new Error("Could not load the default credentials."))
    const { origin } = yield* serve("openai-compatible", [])
    const model = createOpenAICompatible({ name: "any", baseURL: origin, apiKey })("m")
    const error = yield* Stream.runDrain(stream).pipe(Effect.flip, Effect.provide(Models.fromAiSdk(model)))
    expect([error.isRetryable, ModelFailure.of(error).code]).toEqual([false, "key_refused"])
  })
)

// The test clock stands at the start of 1970.
it.effect.each([
  [{ "retry-after": "1.5" }, 1500],
  [{ "retry-after": "0" }, 0],
  [{ "retry-after": "Thu, 01 Jan 1970 00:01:00 GMT" }, 60_000],
  [{ "retry-after": "Wed, 31 Dec 1969 00:00:00 GMT" }, 0],
  [{ "retry-after": "2", "retry-after-ms": "1250" }, 1250],
  [{ "retry-after": "soon" }, undefined]
] as const)("headers give the wait in milliseconds: %j", ([headers, millis]) =>
  Effect.gen(function* () {
    const { retryAfter } = yield* failureOf("openai", { status: 429, headers })
    expect(retryAfter && Duration.toMillis(retryAfter)).toBe(millis)
  })
)

it.effect("Gemini's RetryInfo gives the wait", () =>
  Effect.gen(function* () {
    const info = { "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "36.5s" }
    const body = JSON.stringify(googleError(429, "Slow down", info), null, 2)
    expect((yield* failureOf("google", { status: 429, body })).retryAfter).toEqual(Duration.millis(36_500))
  })
)

it.effect("an error body in no known format is still shown", () =>
  Effect.gen(function* () {
    const error = yield* failureOf("openai-compatible", { status: 404, body: { error: "model not pulled" } })
    expect(error.message).toContain("model not pulled")
  })
)

it.effect("a prompt that the SDK cannot send is final", () =>
  Effect.gen(function* () {
    const { layer } = yield* serve("anthropic", [])
    const error = yield* LanguageModel.generateText({
      prompt: [{ role: "user", content: [{ type: "file", mediaType: "application/zip", data: "AQID" }] }]
    }).pipe(Effect.flip, Effect.provide(layer))
    expect(error).toMatchObject({ isRetryable: false, message: expect.stringContaining("application/zip") })
  })
)

it.effect("malformed arguments fail a call that does not validate for itself", () =>
  Effect.gen(function* () {
    const { layer } = yield* serve("openai", [{ calls: [{ id: "a", name: "ping", arguments: "{" }] }])
    const toolkit = Toolkit.make(Tool.make("ping"))
    const error = yield* LanguageModel.generateText({ prompt: "Hi", toolkit }).pipe(
      Effect.flip,
      Effect.provide([layer, toolkit.toLayer({ ping: () => Effect.void })])
    )
    expect(error.reason).toMatchObject({ _tag: "ToolParameterValidationError", toolName: "ping" })
  })
)
