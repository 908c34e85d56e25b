import { describe, expect, it } from "@effect/vitest"
import { Clock, Duration, Effect, Layer, Logger, Stream } from "effect"
import { AiError } from "effect/ai"
import { Agent, AgentStore } from "effect-spec-agents/agent"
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
        { delta: "Half", step: 2 },
        { type: "step_discarded", step: 2 },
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
