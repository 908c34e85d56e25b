import { describe, expect, it } from "@effect/vitest"
import { Deferred, Duration, Effect, Fiber, Stream } from "effect"
import { LanguageModel, Tool, Toolkit } from "effect/ai"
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
  it.effect.each([408, 429, 500, 502, 503, 529])("%i is retryable", (status) =>
    Effect.gen(function* () {
      expect(yield* failureOf(vendor, { status })).toMatchObject({ isRetryable: true, retryAfter: undefined })
    })
  )

  it.effect.each([400, 401, 403, 404, 409, 413, 422])("%i is final, and says why", (status) =>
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
