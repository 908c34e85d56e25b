import { Deferred, Effect, Layer, References, Result, Schema, Stream } from "effect"
import { AiError } from "effect/ai"
import { CallContext, Principal } from "effect-spec-agents"
import { Agent, AgentStore, BudgetGate, PrincipalResolver, RunLimits, Runs } from "effect-spec-agents/agent"
import { Prices } from "effect-spec-agents/models"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { Tool } from "effect-spec-agents/tools"
import {
  agent,
  AgentFailed,
  AgentRegistry,
  human,
  parallel,
  phase,
  pipeline,
  step,
  subworkflow,
  Workflow,
  WorkflowBudget,
  WorkflowRunner,
  Workflows,
  WorkflowStore
} from "effect-spec-agents/workflows"
import { describe, expect, it } from "vitest"
import { z } from "zod"

const ada = { id: "ada", tenantId: "t1", role: "from the request" }
const echo = () =>
  scriptedModel(({ prompt }) => ({ text: `re: ${prompt}`, usage: { inputTokens: 400, outputTokens: 10 } }))
const define = (run, options = {}) =>
  Workflow.make("test", { description: "A test.", result: Schema.Json, ...options }, run)
const codeOf = (effect) =>
  Effect.match(effect, { onSuccess: () => "ok", onFailure: (error) => error.code ?? error._tag })
const codes = (results) => results.map((result) => (Result.isSuccess(result) ? "ok" : result.failure.code))
const fresh = (who) => Effect.succeed({ principal: { ...who, role: "from the resolver" } })

const serving = (workflow, test, { model = echo(), layer = Layer.empty, resolve = fresh } = {}) =>
  Effect.gen(test).pipe(
    Effect.provide(layerPrincipal(ada)),
    Effect.provide(
      Workflows.layer([workflow]).pipe(
        Layer.provide(WorkflowStore.layerMemory),
        Layer.provide(layer),
        Layer.provideMerge([AgentStore.layerMemory, PrincipalResolver.layer(resolve), model.layer])
      )
    ),
    Effect.runPromise
  )

const waiting = (workflow) => Effect.flatMap(Workflows.start(workflow, {}), ({ id }) => Workflows.settled(id))
/** Runs to the end, and says yes to every question. */
const outcome = (workflow, options?) =>
  serving(
    workflow,
    function* () {
      let execution = yield* waiting(workflow)
      while (execution.status === "waiting") {
        yield* Workflows.answer(execution.id, execution.questions[0].id, true)
        execution = yield* Workflows.settled(execution.id)
      }
      return yield* Effect.catch(Workflows.result(workflow, execution.id), Effect.succeed)
    },
    options
  )
const pause = human("Go on?", Schema.Boolean)

class OutOfStock extends Schema.TaggedError<OutOfStock>()("OutOfStock", { left: Schema.BigInt }) {}

describe("the journal", () => {
  it.each([
    ["parallel", (branches) => Effect.map(parallel(branches), (all) => all.map(Result.getOrThrow))],
    ["Effect.all", (branches) => Effect.all(branches, { concurrency: "unbounded" })]
  ])("gives each branch of %s its own answers, in whichever order they are replayed", async (_, all) => {
    const [model, passes] = [echo(), [] as Array<number>]
    const workflow = define(
      Effect.fnUntraced(function* () {
        const isFirst = passes.push(0) === 1
        const branch = (name, at) =>
          Effect.sleep((isFirst ? at : 2 - at) * 10).pipe(
            Effect.andThen(
              phase(
                "work",
                Effect.flatMap(agent(name), (text) => agent(text))
              )
            )
          )
        const answers = yield* all(["a", "b", "c"].map(branch))
        return yield* Effect.as(pause, answers)
      })
    )
    expect(await outcome(workflow, { model })).toEqual(["re: re: a", "re: re: b", "re: re: c"])
    expect(passes.length).toBeGreaterThan(1)
    expect(model.requests).toHaveLength(6)
  })

  it("takes the same prompt twice as two calls", async () => {
    const model = scriptedModel(["one", "two"])
    expect(
      await outcome(
        define(() => Effect.tap(Effect.all([agent("x"), agent("x")]), pause)),
        { model }
      )
    ).toEqual(["one", "two"])
  })

  it("keeps a failed branch's typed error over a resume, and does not run it again", async () => {
    let ran = 0
    const workflow = define(
      Effect.fnUntraced(function* () {
        const [stock, cut] = yield* parallel([
          step("reserve", { errors: [OutOfStock] }, () => new OutOfStock({ left: BigInt(++ran) })),
          agent("long")
        ])
        yield* pause
        expect(cut.failure).toBeInstanceOf(AgentFailed)
        expect(cut.failure.code).toBe("truncated")
        return yield* Effect.fromResult(stock)
      }),
      { errors: [OutOfStock] }
    )
    const error = await outcome(workflow, { model: scriptedModel([{ text: "cut", finish: "length" }]) })
    expect(error).toBeInstanceOf(OutOfStock)
    expect([error.left, ran]).toEqual([1n, 1])
  })

  it("decodes a typed answer alike before and after a resume", async () => {
    const seen = []
    const model = scriptedModel([{ calls: [{ name: "final_answer", arguments: { at: "2026-01-02T00:00:00Z" } }] }])
    const ask = agent("When?", { outputSchema: Schema.Struct({ at: Schema.Date }) })
    await outcome(
      define(() =>
        Effect.andThen(
          Effect.map(ask, ({ at }) => seen.push(at)),
          pause
        )
      ),
      { model }
    )
    expect(seen.slice(0, 2)).toEqual([new Date("2026-01-02"), new Date("2026-01-02")])
  })

  it("a zod answer is transformed once, and an async step is run once, however often the workflow resumes", async () => {
    const [seen, keys] = [[], []]
    const model = scriptedModel([{ calls: [{ name: "final_answer", arguments: { euros: 2 } }] }])
    const outputSchema = z.object({ euros: z.number().transform((euros) => euros * 100) })
    await outcome(
      define(
        Effect.fnUntraced(function* () {
          yield* step("note", {}, async (key) => void keys.push(key))
          seen.push(yield* agent("How much?", { outputSchema }))
          return yield* pause
        })
      ),
      { model }
    )
    expect([seen.slice(0, 2), keys.length]).toEqual([[{ euros: 200 }, { euros: 200 }], 1])
  })

  it("tells the owner nothing of a defect", async () => {
    const layer = Layer.succeed(References.MinimumLogLevel, "None")
    const error = await outcome(
      define(() => parallel([Effect.die("a password"), pause])),
      { layer }
    )
    expect(error).toMatchObject({ code: "internal", message: "Something went wrong." })
  })
})

describe("budgets", () => {
  const around = (budget) =>
    define(() => Effect.all([codeOf(agent("a")), pause, codeOf(agent("b")), pause, codeOf(agent("c"))]), { budget })
  const small = Agent.make("small", { maxTokens: 10 })
  const spending = (budget) => {
    const ask = (prompt) => codeOf(agent(prompt, { using: small }))
    return define(() => Effect.all([ask("a"), pause, ask("b")]), { budget })
  }

  it("counts agents over a resume", async () => {
    expect(await outcome(around({ agents: 2 }))).toEqual(["ok", true, "ok", true, "budget_exceeded"])
  })

  it("counts tokens over a resume", async () => {
    expect(await outcome(spending({ tokens: 415 }))).toEqual(["ok", true, "budget_exceeded"])
  })

  it("counts dollars over a resume", async () => {
    const layer = Prices.layer({ "scripted:scripted": { input: 1000, output: 1000 } })
    expect(await outcome(spending({ usd: 0.415 }), { layer })).toEqual(["ok", true, "budget_exceeded"])
  })

  it("holds the global gate beside its own", async () => {
    const layer = BudgetGate.layer(BudgetGate.make({ name: "all", tokens: 415, per: "global" }))
    expect(await outcome(spending({ tokens: 1e6 }), { layer })).toEqual(["ok", true, "budget_exceeded"])
  })

  it("lets no more agents work at once than its concurrency", async () => {
    let [now, most] = [0, 0]
    const paired = Deferred.makeUnsafe()
    const model = scriptedModel(() => {
      most = Math.max(most, ++now)
      if (now === 2) Deferred.doneUnsafe(paired, Effect.void)
      return Effect.map(Effect.andThen(Deferred.await(paired), Effect.sleep(30)), () => `${now--}`)
    })
    await outcome(
      define(
        () =>
          Effect.map(
            pipeline("abcdef", (text) => agent(text)),
            codes
          ),
        { budget: { concurrency: 2 } }
      ),
      { model }
    )
    expect(most).toBe(2)
  })

  it.each([
    ["waits", pause],
    ["works", agent("slow")]
  ])("ends one that %s past its wall time, and leaves nothing open", async (_, code) => {
    const workflow = define(() => code, { budget: { wallTime: 300 } })
    await serving(
      workflow,
      function* () {
        const { id } = yield* Workflows.start(workflow, {})
        expect(yield* codeOf(Workflows.result(workflow, id))).toBe("timed_out")
        const { steps, questions } = yield* Workflows.get(id)
        expect([steps.filter(({ status }) => status !== "cancelled"), questions]).toEqual([[], []])
      },
      { model: scriptedModel(() => Effect.never) }
    )
  })

  it("holds a subworkflow to its own budget and to its parent's", async () => {
    const child = (agents) =>
      define(() => Effect.all([codeOf(agent("a")), pause, codeOf(agent("b"))]), { budget: { agents } })
    const parent = define(() => Effect.all([subworkflow(child(1), {}), subworkflow(child(9), {})]), {
      budget: { agents: 2 }
    })
    const each = ["ok", true, "budget_exceeded"]
    expect(await outcome(parent)).toEqual([each, each])
  })

  it.each([{ agents: -1 }, { concurrency: 0 }, { tokens: 1.5 }, { usd: NaN }, { wallTime: "soon" }])(
    "refuses %o",
    (budget) => {
      expect(() => WorkflowBudget.make(budget)).toThrow(Object.keys(budget)[0])
    }
  )
})

describe("runners", () => {
  const busy = () => {
    const error = AiError.make({ module: "test", method: "call", reason: new AiError.RateLimitError({}) })
    return scriptedModel([{ error }, "second try"])
  }
  const Patient = Agent.make("patient", { systemPrompt: "Be patient.", retry: { baseDelay: 1 } })

  it("finds an agent by name, and runs it with its retries", async () => {
    const options = { model: busy(), layer: AgentRegistry.layer([Patient]) }
    expect(
      await outcome(
        define(() => agent("Hi", { using: "patient" })),
        options
      )
    ).toBe("second try")
    expect(options.model.requests[0].instructions).toContain("Be patient.")
  })

  it("names the known agents when a name is wrong", async () => {
    const error = await outcome(
      define(() => agent("Hi", { using: "patent" })),
      { layer: AgentRegistry.layer([Patient]) }
    )
    expect(error).toMatchObject({ code: "unknown_agent", message: expect.stringContaining("It has patient") })
  })

  it("when bare, tries nothing again and refuses using", async () => {
    const options = { model: busy(), layer: WorkflowRunner.layerBare }
    const calls = [agent("a"), agent("b", { using: "patient" }), agent("c", { using: Patient })]
    const [first, ...rest] = await outcome(
      define(() => Effect.map(parallel(calls), codes)),
      options
    )
    expect(first).not.toBe("ok")
    expect([options.model.requests.length, ...rest]).toEqual([1, "using_unsupported", "using_unsupported"])
  })
})

describe("people", () => {
  const Even = Schema.Int.check(Schema.makeFilter((n) => n % 2 === 0 || "Expected an even number."))
  const asking = define(() => human("An even number?", Even))

  it("takes the first answer that passes the schema's own checks, and no other", () =>
    serving(asking, function* () {
      const { id, questions } = yield* waiting(asking)
      const say = (value) => Workflows.answer(id, questions[0].id, value)
      expect((yield* Effect.flip(say(3))).message).toBe("answer: Expected an even number.")
      const said = yield* Effect.all([codeOf(say(2)), codeOf(say(4))], { concurrency: 2 })
      expect(said.toSorted()).toEqual(["Conflict", "ok"])
      expect(yield* Workflows.result(asking, id)).toBe(said[0] === "ok" ? 2 : 4)
    }))

  it.each([{ id: "bob", tenantId: "t1" }, { id: "ada", tenantId: "t2" }, { id: "ada" }])(
    "hides an execution from %o",
    (stranger) =>
      serving(asking, function* () {
        const { id, questions } = yield* waiting(asking)
        const tries = [
          Workflows.get(id),
          Workflows.cancel(id),
          Workflows.answer(id, questions[0].id, 2),
          Stream.runHead(Workflows.events(id))
        ]
        const asStranger = Effect.provideService(Principal, stranger)
        expect(yield* asStranger(Effect.all(tries.map(codeOf)))).toEqual(Array(4).fill("NotFound"))
        expect((yield* asStranger(Workflows.list())).items).toEqual([])
        expect((yield* Workflows.list()).items).toMatchObject([{ id, status: "waiting" }])
      })
  )

  it("takes no answer from a model", async () => {
    const model = scriptedModel([{ calls: [{ name: "reply" }] }, ({ results }) => JSON.stringify(results)])
    await serving(
      asking,
      function* () {
        const { id, questions } = yield* waiting(asking)
        const answer = codeOf(Workflows.answer(id, questions[0].id, 2))
        const tool = Tool.make("reply", { description: "Answers.", handler: () => answer })
        expect((yield* Agent.make("eager", { tools: [tool] }).handle("Go")).text).toContain("NotPermitted")
        expect(yield* Effect.provideService(answer, CallContext, { transport: "mcp" })).toBe("NotPermitted")
      },
      { model }
    )
  })

  it("lets a branch finish its paid call while another waits, and opens every question", async () => {
    const model = scriptedModel(({ prompt }) => Effect.delay(Effect.succeed(prompt), 20))
    const workflow = define(
      () =>
        pipeline(
          "abc",
          (text) => agent(text),
          (text) => human(text, Schema.Boolean)
        ),
      { budget: { concurrency: 1 } }
    )
    const { questions } = await serving(
      workflow,
      function* () {
        return yield* waiting(workflow)
      },
      { model }
    )
    expect([questions.length, model.requests.length]).toEqual([3, 3])
  })
})

describe("a sub-agent's approval", () => {
  const setUp = () => {
    const [roles, fibers] = [[] as Array<string>, { live: 0 }]
    const Refund = Tool.make("refund", {
      description: "Refunds.",
      destructive: true,
      handler: () => Principal.useSync(({ role }) => roles.push(role))
    })
    const Billing = Agent.make("billing", { tools: [Refund] })
    const workflow = define(() =>
      Effect.acquireUseRelease(
        Principal.useSync(({ role }) => [roles.push(role), fibers.live++]),
        () => agent("Refund me", { using: Billing }),
        () => Effect.sync(() => fibers.live--)
      )
    )
    return { roles, fibers, Billing, workflow, model: scriptedModel([{ calls: [{ name: "refund" }] }, "Refunded."]) }
  }

  it("holds no fiber, and goes on once decided, as the resolver's principal", async () => {
    const { roles, fibers, Billing, workflow, model } = setUp()
    await serving(
      workflow,
      function* () {
        const { id, steps } = yield* waiting(workflow)
        expect(fibers.live).toBe(0)
        yield* Billing.decide(steps[0].approvalId, { approve: true })
        expect(yield* Workflows.result(workflow, id)).toBe("Refunded.")
      },
      { model }
    )
    expect(roles).toEqual(["from the request", "from the resolver", "from the resolver"])
  })

  it("is not used for an owner who is gone", async () => {
    const { roles, Billing, workflow, model } = setUp()
    await serving(
      workflow,
      function* () {
        const { id, steps } = yield* waiting(workflow)
        yield* Billing.decide(steps[0].approvalId, { approve: true })
        expect(yield* codeOf(Workflows.result(workflow, id))).toBe("owner_gone")
      },
      { model, resolve: () => Effect.undefined }
    )
    expect(roles).toEqual(["from the request"])
  })

  it("is withdrawn when the execution is cancelled", async () => {
    const { Billing, workflow, model } = setUp()
    await serving(
      workflow,
      function* () {
        const { id, steps } = yield* waiting(workflow)
        expect((yield* Workflows.cancel(id)).status).toBe("cancelled")
        expect((yield* Runs.get(steps[0].runId)).status).toBe("cancelled")
        expect(yield* codeOf(Billing.decide(steps[0].approvalId, { approve: true }))).toBe("Conflict")
      },
      { model }
    )
  })
})

it("stops the work under way when an execution is cancelled", async () => {
  const [began, stopped] = [Deferred.makeUnsafe(), Deferred.makeUnsafe()]
  const forever = Effect.andThen(Deferred.succeed(began, 0), Effect.never).pipe(
    Effect.ensuring(Deferred.succeed(stopped, 0))
  )
  const workflow = define(() => agent("slow"))
  await serving(
    workflow,
    function* () {
      const { id } = yield* Workflows.start(workflow, {})
      yield* Deferred.await(began)
      const { steps } = yield* Workflows.cancel(id)
      yield* Deferred.await(stopped)
      expect((yield* Runs.get(steps[0].runId)).status).toBe("cancelled")
      expect(yield* codeOf(Workflows.result(workflow, id))).toBe("cancelled")
    },
    { model: scriptedModel(() => forever) }
  )
})

it("refuses a start past the principal's limit, also among several at once", () => {
  const workflow = define(() => Effect.never)
  return serving(workflow, function* () {
    const starts = Effect.replicateEffect(codeOf(Workflows.start(workflow, {})), 3, { concurrency: 3 })
    const outcomes = yield* Effect.provide(starts, RunLimits.layer({ perPrincipal: 2 }))
    expect(outcomes.toSorted()).toEqual(["ok", "ok", "too_many_runs"])
  })
})

it("holds an execution while nothing serves its workflow, and goes on once something does", () => {
  const began = Deferred.makeUnsafe()
  const served = (code) => Effect.provide([Workflows.layer([define(() => code)]), layerPrincipal(ada)])
  return Effect.gen(function* () {
    const { id } = yield* Effect.tap(Workflows.startNamed("test", {}), Deferred.await(began)).pipe(
      served(Effect.andThen(Deferred.succeed(began, 0), Effect.never))
    )
    expect((yield* served(Effect.succeed("done"))(Workflows.settled(id))).result).toBe("done")
  }).pipe(
    Effect.provide(
      Layer.provideMerge(WorkflowStore.layerMemory, [AgentStore.layerMemory, PrincipalResolver.layer(fresh)])
    ),
    Effect.runPromise
  )
})

it("a second Workflows.layer shares the first, unless it would leave one of its workflows unserved", () => {
  const [first, other] = [
    define(() => Effect.void),
    Workflow.make("other", { description: "Other." }, () => Effect.void)
  ]
  const under = (workflows) => Effect.provide(Workflows.Serving, Workflows.layer(workflows))
  return Effect.gen(function* () {
    expect(yield* under([first])).toBe(yield* Workflows.Serving)
    const refusal = yield* Effect.catchDefect(under([first, other]), Effect.succeed)
    expect(refusal.message).toContain("list them all in it")
  }).pipe(
    Effect.provide(Workflows.layer([first])),
    Effect.provide(
      Layer.provideMerge(WorkflowStore.layerMemory, [AgentStore.layerMemory, PrincipalResolver.layer(fresh)])
    ),
    Effect.runPromise
  )
})
