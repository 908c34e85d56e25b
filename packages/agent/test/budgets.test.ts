import { describe, expect, it } from "@effect/vitest"
import { Effect, Latch, Layer, Logger, Stream } from "effect"
import { AiError, LanguageModel } from "effect/ai"
import { TestClock } from "effect/testing"
import {
  Agent,
  AgentStore,
  AgentTool,
  BudgetExceededError,
  BudgetGate,
  Runs,
  StoreError,
  UsageTracker
} from "effect-spec-agents/agent"
import { Prices } from "effect-spec-agents/models"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"

const reply = { text: "Done.", usage: { inputTokens: 10, outputTokens: 90 } }
const prices = Prices.layer({ "scripted:scripted": { input: 100, output: 1000 } })
const failure = (reason) => AiError.make({ module: "Test", method: "streamText", reason })
const busy = failure(new AiError.RateLimitError({}))

const app = (script = () => reply) =>
  Effect.provide([
    scriptedModel(script).layer,
    AgentStore.layerMemory,
    layerPrincipal({ id: "ada", tenantId: "north" }),
    Logger.layer([])
  ])
const desk = (...capabilities) =>
  Agent.make("desk", { maxTokens: 100, retry: { times: 1, baseDelay: 0 }, capabilities })

/** Room for one call. */
const single = (per, more = {}) => BudgetGate.make({ name: "cap", tokens: 150, per, ...more })
const ending = (run) =>
  run.pipe(
    Effect.map(({ status }) => status),
    Effect.catchTag("RunFailed", ({ code }) => Effect.succeed(code))
  )
const [ok, refused] = ["completed", "budget_exceeded"]

describe("spend", () => {
  it.effect("is recorded for each attempt: nothing for a refusal, an estimate for a broken reply", () =>
    Effect.gen(function* () {
      const agent = Agent.make("desk", { retry: { baseDelay: 0 } })
      const { runId, conversationId } = yield* agent.handle("Hi")
      yield* (yield* AgentStore).conversations.remove(conversationId)
      expect((yield* UsageTracker.ofRun(runId)).calls).toMatchObject([
        { step: 1, usd: 0, usage: { inputTokens: 0, outputTokens: 0 } },
        { step: 1, status: "estimated", usage: { outputTokens: 100 } },
        { step: 1, status: "reported", usd: 0.091 },
        { step: 2, status: "reported", usd: 0.091 }
      ])
    }).pipe(
      app([{ error: busy }, { text: "word".repeat(100), error: busy }, { ...reply, calls: [{ name: "look" }] }, reply]),
      Effect.provide(prices)
    )
  )

  it.effect("is recorded once for a reply whose run was cancelled before it could be stored", () =>
    Effect.gen(function* () {
      const { runs } = yield* AgentStore
      const cancelling = {
        wrapModelCall: (next, request, run) => Stream.onEnd(next(request), Effect.orDie(runs.cancel(run.runId)))
      }
      const { runId, status } = yield* desk(cancelling).handle("Hi")
      expect(status).toBe("cancelled")
      expect((yield* UsageTracker.ofRun(runId)).calls).toMatchObject([{ status: "reported", usd: 0.091 }])
    }).pipe(app(), Effect.provide(prices))
  )

  for (const [how, wentThrough] of Object.entries({ failed: false, "only seemed to fail": true })) {
    it.effect(`is recorded once for a reply whose commit ${how}`, () =>
      Effect.gen(function* () {
        const store = yield* AgentStore
        const commit = (run, change) =>
          Effect.andThen(
            wentThrough ? store.runs.commit(run, change) : Effect.void,
            new StoreError({ message: "Gone." })
          )
        const cutOff = { ...store, runs: { ...store.runs, commit } }
        const { runId, result } = yield* Effect.provideService(desk().fork({ prompt: "Hi" }), AgentStore, cutOff)
        expect(yield* Effect.flip(result)).toBeInstanceOf(StoreError)
        expect((yield* UsageTracker.ofRun(runId)).calls).toMatchObject([{ status: "reported", usd: 0.091 }])
      }).pipe(app(), Effect.provide(prices))
    )
  }

  it.effect("counts the input of a cancelled call, and frees the rest of its reservation", () => {
    const asked = Latch.makeUnsafe()
    return Effect.gen(function* () {
      const budget = single("principal")
      const { runId } = yield* desk(budget).fork({ prompt: "Hi" })
      yield* asked.await
      expect(yield* UsageTracker.ofBudget(budget)).toEqual({ spent: 0, reserved: 109, remaining: 41 })
      yield* Runs.cancel(runId)
      expect(yield* UsageTracker.ofBudget(budget)).toEqual({ spent: 5, reserved: 0, remaining: 145 })
      expect(yield* UsageTracker.ofRun(runId)).toMatchObject({ usd: null, calls: [{ status: "estimated" }] })
    }).pipe(app(() => Effect.andThen(asked.open, Effect.never)))
  })
})

describe("a budget", () => {
  for (const [per, expected] of [
    ["run", [ok, ok, ok, ok]],
    ["conversation", [refused, ok, ok, ok]],
    ["principal", [refused, refused, ok, ok]],
    ["tenant", [refused, refused, refused, ok]],
    [{ key: "job" }, [refused, refused, refused, ok]],
    ["global", [refused, refused, refused, refused]]
  ]) {
    it.effect(`per ${JSON.stringify(per)} is shared by just those whom that names`, () =>
      Effect.gen(function* () {
        const agent = desk(single(per))
        const { conversationId } = yield* agent.handle("Hi")
        const later = [
          agent.withConversation(conversationId).handle("Hi"),
          agent.handle("Hi"),
          Effect.provide(agent.handle("Hi"), layerPrincipal({ id: "bob", tenantId: "north" })),
          Effect.provide(agent.handle("Hi"), layerPrincipal({ id: "ada", tenantId: "south" }))
        ]
        expect(yield* Effect.forEach(later, ending)).toEqual(expected)
      }).pipe(app())
    )
  }

  for (const [period, expected] of [
    ["day", [ok, refused, ok, ok]],
    ["month", [ok, refused, refused, ok]],
    ["forever", [ok, refused, refused, refused]]
  ]) {
    it.effect(`for the period "${period}" starts afresh just when that ends in UTC`, () =>
      Effect.gen(function* () {
        const at = (time) =>
          Effect.andThen(
            TestClock.setTime(Date.parse(time)),
            ending(desk(single("principal", { period })).handle("Hi"))
          )
        const times = ["2030-01-30T00:00Z", "2030-01-30T23:59:59Z", "2030-01-31T00:00Z", "2030-02-01T00:00Z"]
        expect(yield* Effect.forEach(times, at)).toEqual(expected)
      }).pipe(app())
    )
  }

  it.effect("in USD refuses a model with no price, and counts a priced one exactly", () =>
    Effect.gen(function* () {
      const budget = BudgetGate.make({ name: "cap", usd: 0.3, per: "principal" })
      const run = ending(desk(budget).handle("Hi"))
      expect(yield* run).toBe("unpriced_model")
      expect(yield* Effect.provide(Effect.all([run, run, run, run]), prices)).toEqual([ok, ok, ok, refused])
      expect(yield* UsageTracker.ofBudget(budget)).toEqual({ spent: 0.273, reserved: 0, remaining: 0.027 })
    }).pipe(app())
  )

  it.effect("fails with BudgetExceededError before the model is asked, counting input and thinking", () =>
    Effect.gen(function* () {
      const errors = []
      const spy = { wrapRun: (next) => Effect.tapError(next, (error) => Effect.sync(() => errors.push(error))) }
      const agent = desk(spy, single("run"))
      expect(yield* ending(agent.handle("七".repeat(20)))).toBe(refused)
      expect(errors[0]).toBeInstanceOf(BudgetExceededError)
      expect(errors[0]).toMatchObject({ needed: 168, budget: { name: "cap" } })
      const thinker = Agent.make("desk", { maxTokens: 100, reasoning: { budgetTokens: 2000 } })
      expect(yield* ending(BudgetGate.within(single("run"))(thinker.handle("Hi")))).toBe(refused)
    }).pipe(app([]))
  )

  it.effect("frees a refused attempt's reservation before the next attempt", () =>
    Effect.gen(function* () {
      expect(yield* ending(desk(single("run")).handle("Hi"))).toBe(ok)
    }).pipe(app([{ error: busy }, reply]))
  )

  it.effect("charges an estimate where the provider reports no usage", () =>
    Effect.gen(function* () {
      const model = LanguageModel.make({
        generateText: () => Effect.die("Only streams."),
        streamText: () =>
          Stream.make(
            { type: "text-delta", id: "1", delta: "word".repeat(50) },
            { type: "finish", reason: "stop", usage: { inputTokens: {}, outputTokens: {} } }
          )
      })
      const budget = single("principal")
      yield* Effect.provideServiceEffect(desk(budget).handle("Hi"), LanguageModel.LanguageModel, model)
      expect(yield* UsageTracker.ofBudget(budget)).toMatchObject({ spent: 55 })
    }).pipe(app())
  )

  it.effect("of each Layer holds, however they are merged, and one that is in force twice is charged once", () =>
    Effect.gen(function* () {
      const [tight, loose] = [single("principal"), single("tenant", { tokens: 1000 })]
      const run = ending(desk(loose).handle("Hi"))
      const both = Layer.merge(BudgetGate.layer(tight), BudgetGate.layer(loose))
      expect(yield* Effect.provide(Effect.all([run, run]), both)).toEqual([ok, refused])
      expect(yield* UsageTracker.ofBudget(loose)).toMatchObject({ spent: 100 })
    }).pipe(app())
  )

  it.effect("around an Effect covers the runs in it, by key, and no others", () =>
    Effect.gen(function* () {
      const run = ending(desk().handle("Hi"))
      const job = (key) => BudgetGate.within(single({ key }))(run)
      expect(yield* Effect.all([job("a"), job("a"), job("b"), run])).toEqual([ok, refused, ok, ok])
    }).pipe(app())
  )

  for (const place of ["agent", "Layer"]) {
    it.effect(`per run, on the ${place}, is charged for the run's sub-agents`, () =>
      Effect.gen(function* () {
        const budget = single("run", { tokens: 5000 })
        const tools = [AgentTool.make(desk(), { description: "Helps." })]
        const lead = Agent.make("lead", { maxTokens: 100, tools, capabilities: place === "agent" ? [budget] : [] })
        const run = Effect.provide(lead.handle("Ask"), place === "agent" ? Layer.empty : BudgetGate.layer(budget))
        for (const { runId } of [yield* run, yield* run]) {
          expect(yield* UsageTracker.ofBudget(budget, runId)).toMatchObject({ spent: 300, reserved: 0 })
        }
      }).pipe(
        app(({ prompt, results }) =>
          prompt === "Ask" && results.length === 0
            ? { ...reply, calls: [{ name: "desk", arguments: { prompt: "Help" } }] }
            : reply
        )
      )
    )
  }

  it.effect("settles what a lost worker reserved when its run is taken over", () =>
    Effect.gen(function* () {
      const [store, budget] = [yield* AgentStore, single("principal", { tokens: 1000 })]
      const cutOff = { ...store, spend: { ...store.spend, settle: () => new StoreError({ message: "Gone." }) } }
      const { runId, result } = yield* Effect.provideService(desk(budget).fork({ prompt: "Hi" }), AgentStore, cutOff)
      expect(yield* Effect.flip(result)).toBeInstanceOf(StoreError)
      expect(yield* UsageTracker.ofBudget(budget)).toMatchObject({ spent: 0, reserved: 109 })
      yield* TestClock.adjust("1 minute")
      expect(yield* ending(desk(budget).resume(runId))).toBe(ok)
      expect(yield* UsageTracker.ofBudget(budget)).toMatchObject({ spent: 209, reserved: 0 })
    }).pipe(app())
  )

  it("is refused when it is declared wrongly", () => {
    expect(() => single("user")).toThrow("per must be")
    expect(() => single({ key: "" })).toThrow("per must be")
    expect(() => single("run", { period: "week" })).toThrow("period must be")
    expect(() => single("run", { usd: 1 })).toThrow("either usd or tokens")
    expect(() => single("run", { tokens: Number("unset") })).toThrow("tokens must be an integer")
  })
})
