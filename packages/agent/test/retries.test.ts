import { describe, expect, it } from "@effect/vitest"
import { Clock, Duration, Effect, Layer, Logger, Stream } from "effect"
import { AiError, LanguageModel } from "effect/ai"
import { TestClock } from "effect/testing"
import { Agent, AgentStore } from "effect-spec-agents/agent"
import { DirectModel } from "effect-spec-agents/models"
import { layerPrincipal, type ScriptedReply } from "effect-spec-agents/testing"
import { type Reply, serve, type Vendor, vendors } from "../../models/test/vendors.ts"
import { aiError, calls, Clerk, during, note, overloaded, scenario, writes } from "./shop.ts"

const busyFor = (wait: Duration.Input) => ({
  error: aiError(new AiError.RateLimitError({ retryAfter: Duration.fromInputUnsafe(wait) }))
})

/** A script that notes when it is asked. */
const timed = (reply: (index: number) => ScriptedReply) => {
  const times: Array<number> = []
  const script = (_: unknown, index: number) =>
    Effect.map(Clock.currentTimeMillis, (now) => (times.push(now), reply(index)))
  return { script, waits: () => times.slice(1).map((time, at) => time - times[at]!) }
}

describe("backoff", () => {
  const failing = timed(() => ({ error: overloaded }))
  it.effect(
    "three retries wait longer each time, with jitter, and then the run fails without the provider's words",
    scenario(failing.script, function* () {
      const failure = yield* during("1 minute", Effect.flip(Clerk.handle("Hello.")))
      expect(failure).toMatchObject({ code: "model_error", message: "The model did not give a whole reply." })
      const shares = failing.waits().map((wait, at) => wait / (1000 * 2 ** at))
      expect(shares.map((share) => share >= 0.5 && share <= 1)).toEqual([true, true, true])
      expect(new Set(shares).size).toBeGreaterThan(1)
    })
  )

  const limited = timed((at) => (at === 0 ? busyFor("30 seconds") : "Hi."))
  it.effect(
    "Retry-After is honoured, and the run stays its worker's meanwhile",
    scenario(limited.script, function* () {
      const { runId } = yield* Clerk.fork({ prompt: "Hello." })
      yield* during("29 seconds", Effect.void)
      expect((yield* (yield* AgentStore).runs.get(runId)).leaseUntil).toBeGreaterThan(29_000)
      expect((yield* during("1 second", Clerk.resume(runId))).text).toBe("Hi.")
      expect(limited.waits()).toEqual([30_000])
    })
  )

  it.effect(
    "a wait of an hour is not sat out",
    scenario([busyFor("1 hour")], function* () {
      expect((yield* Effect.flip(Clerk.handle("Hello."))).message).toBe("The model provider is busy. Try again later.")
    })
  )

  const late = timed((at) => (at === 0 ? { error: overloaded } : "Hi."))
  it.effect(
    "no wait is longer than two minutes",
    scenario(late.script, function* () {
      yield* during("1 day", Agent.make("a", { retry: { baseDelay: "1 day" } }).handle("Hello."))
      expect(late.waits()[0]).toBeLessThanOrEqual(120_000)
    })
  )
})

it.effect(
  "a failed attempt is discarded: its text, and its calls; no earlier tool runs again",
  scenario(
    [
      calls(note("a")),
      { text: "Wrong", calls: [note("b")], error: overloaded },
      { text: "Half", calls: [note("c")], finish: "none" },
      "Right"
    ],
    function* ({ requests }) {
      const events = yield* during("1 minute", Stream.runCollect(Clerk.stream("Note.")))
      expect(events.filter(({ type }) => !type.endsWith("_span")).slice(3)).toMatchObject([
        { delta: "Wrong", step: 2 },
        { type: "step_discarded", step: 2 },
        { type: "model_retry", step: 2 },
        { delta: "Half", step: 2 },
        { type: "step_discarded", step: 2 },
        { type: "model_retry", step: 2 },
        { delta: "Right", step: 2 },
        { run: { status: "completed", text: "Right" } }
      ])
      expect(yield* writes).toEqual(["note a"])
      expect(requests[3]!.messages).toEqual(requests[1]!.messages)
    }
  )
)

it.effect(
  "tokens are counted for failed attempts and failed runs",
  scenario(
    () => ({ finish: "error", usage: { inputTokens: 5 } }),
    function* () {
      const failure = yield* during("1 minute", Effect.flip(Clerk.handle("Hello.")))
      expect(failure).toMatchObject({ run: { usage: { inputTokens: 20 } } })
    }
  )
)

const Hasty = Agent.make("hasty", { retry: { times: 9, baseDelay: 0 } })

const ask = Effect.fnUntraced(function* (vendor: Vendor, replies: ReadonlyArray<Reply>) {
  const { layer, requests } = yield* serve(vendor, replies)
  const run = yield* Hasty.handle("Hello.").pipe(
    Effect.catchTag("RunFailed", ({ run }) => Effect.succeed(run)),
    Effect.provide(Layer.mergeAll(layer, AgentStore.layerMemory, layerPrincipal("ada"), Logger.layer([])))
  )
  return { ...run, attempts: requests.length }
})

describe.each(vendors)("against a scripted %s server", (vendor) => {
  it.live("408, 429, 5xx, a dropped connection and a broken stream are all retried", () =>
    Effect.gen(function* () {
      const broken = (["drop", "close", "error"] as const).map((breakOff) => ({ text: "Half", breakOff }))
      const refused = [408, 429, 500, 529].map((status) => ({ status }))
      const run = yield* ask(vendor, [...refused, "drop", ...broken, { text: "Whole" }])
      expect(run).toMatchObject({ status: "completed", text: "Whole", attempts: 9 })
    })
  )

  it.live.each([
    ["spent-quota", "The model provider's quota is used up."],
    [{ status: 401 }, "The model provider refused the API key."],
    [{ status: 400 }, "The model provider refused the request."]
  ] as const)("a lasting refusal is not retried: %j", ([reply, message]) =>
    Effect.map(ask(vendor, [reply]), (run) => expect(run).toMatchObject({ error: { message }, attempts: 1 }))
  )

  it.live("fresh, cached and output tokens are each counted once", () =>
    Effect.map(ask(vendor, [{ text: "Hi." }]), ({ usage }) => {
      const cacheWriteTokens = vendor === "anthropic" ? 20 : 0
      expect(usage).toEqual({
        inputTokens: 70 - cacheWriteTokens,
        cacheReadTokens: 30,
        cacheWriteTokens,
        outputTokens: 10
      })
    })
  )
})

describe("a model that goes silent", () => {
  const Wrapped = Agent.make("a", { capabilities: [{ wrapModelCall: (next, request) => next(request) }] })
  for (const [name, agent] of Object.entries({ alone: Agent.make("a", {}), "inside a capability": Wrapped })) {
    it.effect(
      `is stopped after five minutes, paid for and asked again, ${name}`,
      scenario([() => Effect.never, "Hi."], function* ({ requests }) {
        const { runId, result } = yield* agent.fork({ prompt: "Hello." })
        yield* during("299 seconds", Effect.void)
        expect(requests).toHaveLength(1)
        expect((yield* during("2 seconds", result)).text).toBe("Hi.")
        const { spend, runs } = yield* AgentStore
        expect((yield* spend.ofRun(runId)).map(({ status, usage }) => [status, usage.inputTokens > 0])).toEqual([
          ["estimated", true],
          ["reported", false]
        ])
        const spans = (yield* runs.events(runId, 0)).filter((event) => event.type === "model_span")
        expect(spans).toMatchObject([{ error: { code: "timeout" }, endedAt: 300_000 }, { finishReason: "stop" }])
      })
    )
  }

  it.effect("is timed from its last output, so a slow reply may take longer than the limit", () =>
    Effect.gen(function* () {
      const slow = yield* DirectModel.make({
        generateText: () => Effect.succeed([]),
        streamText: (_options, _settings, emit) => {
          const say = Effect.sync(() => emit({ type: "text-delta", id: "t", delta: "." }))
          return Effect.andThen(Effect.replicateEffect(Effect.delay(say, "9 seconds"), 3), Effect.never)
        }
      })
      const failed = Agent.make("a", { modelTimeout: "10 seconds", retry: { times: 0 } })
        .handle("Hello.")
        .pipe(
          Effect.flip,
          Effect.zip(Clock.currentTimeMillis),
          Effect.provideService(LanguageModel.LanguageModel, slow)
        )
      expect(yield* during("1 minute", failed)).toMatchObject([
        { message: "The model went silent for too long." },
        37_000
      ])
    }).pipe(Effect.provide([AgentStore.layerMemory, layerPrincipal("ada"), Logger.layer([])]))
  )

  it.live.each(vendors)("has its request to a scripted %s server closed", (vendor) =>
    Effect.gen(function* () {
      const { layer, requests } = yield* serve(vendor, [{ text: "Half", breakOff: "hang" }])
      const agent = Agent.make("a", { modelTimeout: "1 minute", retry: { times: 0 } })
      const events = yield* agent.stream("Hello.").pipe(
        Stream.tap(({ type }) => (type === "text_delta" ? TestClock.adjust("2 minutes") : Effect.void)),
        Stream.runCollect,
        Effect.provide([layer, AgentStore.layerMemory, layerPrincipal("ada"), Logger.layer([]), TestClock.layer()])
      )
      expect(events.slice(-3)).toMatchObject([
        { type: "step_discarded" },
        { error: { code: "timeout" } },
        { run: { status: "failed" } }
      ])
      yield* Effect.promise(() => requests[0]!.closed)
    })
  )
})

describe("a compatible server's own word for how a reply ended", () => {
  const endingIn = (finish_reason: string): Reply => ({
    status: 200,
    headers: { "content-type": "text/event-stream" },
    body: `data: ${JSON.stringify({ choices: [{ delta: { content: "First" }, finish_reason }] })}\n\n`
  })

  it.live.each([
    ...["eos", "eos_token", "end_turn", "stop_sequence", "STOP", "COMPLETE", "endoftext"].map((word) => [
      word,
      "completed",
      "First"
    ]),
    ...["max_tokens", "model_length", "MAX_TOKENS"].map((word) => [word, "truncated", "First"]),
    ...["abort", "insufficient_system_resource", "FINISH_REASON_UNSPECIFIED"].map((word) => [
      word,
      "completed",
      "Retried"
    ])
  ])("%j", ([word, status, text]) =>
    Effect.map(ask("openai-compatible", [endingIn(word!), { text: "Retried" }]), (run) =>
      expect(run).toMatchObject({ status, text })
    )
  )
})
