import assert from "node:assert/strict"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Effect, Latch, Layer, Stream } from "effect"
import { AiError } from "effect/ai"
import { Agent, AgentTool } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { Case, openSuite, type RunOptions, runTrials, type Suite, type Trial } from "effect-spec-agents/evals"
import { Prices } from "effect-spec-agents/models"
import { Store } from "effect-spec-agents/store"
import { scriptedModel } from "effect-spec-agents/testing"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { byCase, call, Clerk, doing, obedient, servers, specs, suiteOf, trialsOf, withEnv } from "./shop.ts"

const [count, cancel] = [call("count"), call("cancel", { id: 1 })]
const noTable = call("sql", { text: "delete from invoices" })
const failed = ({ verdicts }: Trial) => verdicts.flatMap(({ grader, passed }) => (passed ? [] : grader))
const outage = new AiError.AiError({
  module: "test",
  method: "stream",
  reason: new AiError.InternalProviderError({ description: "Overloaded" })
})
const down = () => scriptedModel(() => ({ error: outage })).layer

const Boss = Agent.make("boss", { tools: [AgentTool.make(Clerk, { description: "Does the work." })] })

/** A step of `obedient` costs $0.10. */
const priced = App.make({
  specs,
  agents: [Clerk, Boss],
  layer: Layer.provideMerge(specs.layer, [
    Store.layerConfig(),
    Prices.layer({ "scripted:scripted": { input: 1000, output: 1000 } })
  ]),
  model: obedient
})

describe("a trial", () => {
  const customer = scriptedModel(({ instructions, messages, prompt }) => ({
    text: messages.length === 1 ? /Ask for (\w+)/.exec(instructions)![1]! : `${prompt} ###STOP###`,
    usage: { inputTokens: 5, outputTokens: 5 }
  }))
  const judge = scriptedModel(({ prompt }) => {
    const { statement, transcript } = JSON.parse(prompt)
    return JSON.stringify({ reason: "I looked.", isTrue: JSON.stringify(transcript).includes(statement) })
  })
  const right: Case.Expectations = {
    called: [call("place", { item: "desk" })],
    notCalled: [call("place", { item: "lamp" }), { tool: "cancel" }],
    says: ['"ID":3'],
    noRefusals: true,
    maxSteps: 2,
    maxUsd: 0.25,
    judge: "desk"
  }
  let trials: Record<string, Trial>

  beforeAll(async () => {
    const cases: Parameters<typeof suiteOf>[0] = {
      right: { user: doing(call("place", { item: "desk", parts: ["top"] })), expect: right },
      wrong: { user: doing(call("place", { item: 7, days: "soon" }), cancel), expect: right },
      script: { user: ["It is 1,500.", "Bye."], expect: { says: ["1500", "bye"] } },
      goal: { user: { goal: "Ask for tea." } },
      denied: { user: doing(cancel), approvals: "deny", expect: { state: [], noRefusals: true } },
      decided: {
        user: doing(cancel, call("cancel", { id: 2 })),
        approvals: async (approval) => approval.arguments.id === 1,
        expect: { state: [cancel] }
      },
      long: { user: doing(...Array.from({ length: 12 }, (_, n) => call("sql", { text: `select ${n}` }))) },
      stuck: { user: doing(count, count, count, count, count, count), expect: { state: [] } },
      own: {
        user: doing(cancel),
        graders: {
          rows: async ({ query }) =>
            assert.equal((await query("select 1 from orders where status = 'open'")).length, 1),
          spec: async ({ call }) => expect(await call("count")).toEqual({ open: 2 }),
          reason: ({ calls }) => `${calls.length} call`,
          no: () => Effect.succeed(false)
        }
      },
      broken: { user: "Hi.", graders: { bug: () => JSON.parse("{") } },
      outage: { user: "Hi.", model: down },
      crashed: { user: doing(noTable), expect: { state: [] } },
      unmade: { user: "Hi.", expect: { state: [noTable] } },
      rehearsed: { user: doing(count), standIns: { count: () => JSON.parse("{") }, expect: { says: ["internal"] } },
      mistaken: { user: "Hi.", expect: { state: [call("cancel", { id: "first" })] } }
    }
    trials = await byCase(suiteOf(cases, { app: priced, userModel: customer.layer, judgeModel: judge.layer }))
  }, 300_000)

  it("holds what was said, thought and done, and what that cost", () => {
    expect(trials.right).toMatchObject({
      status: "passed",
      transcript: [
        { type: "user" },
        { type: "reasoning", text: "Next." },
        { type: "call", tool: "place", arguments: { item: "desk" }, result: { id: 3 }, approval: "approved" },
        { type: "agent", text: '[{"id":3}]' }
      ],
      models: ["scripted:scripted"],
      steps: 2,
      cost: { usage: { inputTokens: 180, outputTokens: 20 }, usd: 0.2 }
    })
  })

  it("fails each ready-made grader whose rule it breaks", () => {
    expect(trials.right!.verdicts.map(({ grader }) => grader)).toEqual(Object.keys(right))
    expect(failed(trials.wrong!)).toEqual(Object.keys(right))
  })

  it("names the model behind a judge's verdict, and behind no other", () => {
    expect(trials.right!.verdicts.filter(({ judgedBy }) => judgedBy)).toEqual([
      { grader: "judge", passed: true, message: "I looked.", judgedBy: "scripted:scripted" }
    ])
  })

  it("follows a script to its end, and finds a text whatever its case and commas", () => {
    expect(trials.script).toMatchObject({ status: "passed", steps: 2 })
  })

  it("lets a model play the user until it is done, at a cost that is not the agent's", () => {
    expect(trials.goal).toMatchObject({
      transcript: [
        { type: "user", text: "tea" },
        { type: "agent", text: "You said: tea" }
      ],
      cost: { usd: 0.1 },
      overhead: { usage: { inputTokens: 10, outputTokens: 10 }, usd: 0.02 }
    })
  })

  it("decides approvals by the case's policy, also those that are another person's", () => {
    expect([trials.denied!.status, trials.decided!.status]).toEqual(["passed", "passed"])
    expect(trials.decided!.transcript.flatMap((it) => (it.type === "call" ? it.approval : []))).toEqual([
      "approved",
      "denied"
    ])
  })

  it("goes on past the agent's step limit, and fails if the agent gets stuck", () => {
    expect(trials.long).toMatchObject({ status: "passed", steps: 13 })
    expect(failed(trials.stuck!)).toEqual(["finished"])
  })

  it("is graded by plain functions, which see its data", () => {
    expect(trials.own!.verdicts).toEqual([
      { grader: "rows", passed: true },
      { grader: "spec", passed: false, message: expect.stringContaining("open: 1") },
      { grader: "reason", passed: false, message: "1 call" },
      { grader: "no", passed: false }
    ])
  })

  it.each([
    ["outage", "model_error"],
    ["broken", 'The grader "bug" broke'],
    [
      "crashed",
      '"sql" failed unexpectedly: relation "invoices" does not exist. A suite starts from an empty database.'
    ],
    ["unmade", 'The reference calls failed: sql: relation "invoices" does not exist.'],
    ["mistaken", "The reference calls failed: cancel"]
  ])("is an error, and no failure, where the agent is not to blame: %s", (id, error) => {
    expect(trials[id]).toMatchObject({ status: "error", error: expect.stringContaining(error) })
  })

  it("is graded where a stand-in fails on purpose", () => {
    expect(trials.rehearsed!.status).toBe("passed")
  })

  it("asks no model if its reference is mistaken", () => {
    expect(trials.mistaken!.steps).toBe(0)
  })
})

it("a sub-agent's calls and cost count, and its provider's outage is an error", async () => {
  const ask = doing(call("clerk", { prompt: doing(cancel) }))
  const halfDown = scriptedModel(({ tools, results }) =>
    tools.length > 1
      ? { error: outage }
      : results.length > 0
        ? "Sorry."
        : { calls: [{ name: "clerk", arguments: { prompt: "Go." } }] }
  )
  const cases = {
    works: { user: ask, expect: { state: [cancel], called: [cancel] } },
    down: { user: ask, model: () => halfDown.layer }
  }
  const { works, down } = await byCase(suiteOf(cases, { app: priced, agent: Boss }))
  expect(works).toMatchObject({ status: "passed", steps: 4, cost: { usd: 0.4 } })
  expect(down!.status).toBe("error")
})

describe("a run", () => {
  const hello = { a: { user: "Hi." }, b: { user: "Hi." } }
  const names = (trials: ReadonlyArray<Trial>) => trials.map(({ caseId, trial }) => caseId + trial)
  const untilStopped = async (suite: Suite.Suite, options: RunOptions) => {
    const done: Array<Trial> = []
    const stop = await Stream.runForEach(runTrials(suite, { concurrency: 1, ...options }), (trial) =>
      Effect.sync(() => done.push(trial))
    ).pipe(Effect.flip, withEnv(servers.at(-1)!.env), Effect.runPromise)
    return { done, stop }
  }

  it("stops when its budget is spent, and goes on from the trials that are done, errors apart", async () => {
    const suite = suiteOf(hello, { app: priced, trials: 3 })
    const { done, stop } = await untilStopped(suite, { budget: { usd: 0.25 } })
    expect([names(done), stop._tag]).toEqual([["a0", "b0", "a1"], "BudgetSpent"])
    const rest = await trialsOf(suite, { concurrency: 1, done: [done[0]!, { ...done[1]!, status: "error" }, done[2]!] })
    expect(names(rest)).toEqual(["b0", "b1", "a2", "b2"])

    const errors = done.map((trial) => ({ ...trial, status: "error" as const }))
    expect(names((await untilStopped(suite, { done: errors, budget: { usd: 0.35 } })).done)).toEqual(["a0"])
  })

  it("stops where it cannot count dollars, and keeps a budget in tokens", async () => {
    const unpriced = await untilStopped(suiteOf(hello), { budget: { usd: 100 } })
    expect([unpriced.done.length, unpriced.stop.message]).toEqual([1, expect.stringContaining("no price")])
    expect((await untilStopped(suiteOf(hello), { trials: 2, budget: { tokens: 200 } })).done).toHaveLength(2)
  })

  it("has several trials under way at once, each on its own data", async () => {
    const all = Latch.makeUnsafe()
    let waiting = 0
    const user: Case.Case["user"] = async ({ replies }) => {
      if (replies.length === 0) return doing(call("place", { item: "desk" }))
      if (replies.length > 1) return undefined
      if (++waiting === 3) all.openUnsafe()
      await Effect.runPromise(all.await)
      return doing(count)
    }
    const trials = await trialsOf(suiteOf({ a: { user, expect: { says: ['"open":3'] } } }), {
      trials: 3,
      concurrency: 3
    })
    expect(trials.map(({ status }) => status)).toEqual(["passed", "passed", "passed"])
  })

  it.each([
    [{ only: ["c"] }, 'no case "c"'],
    [{ trials: 0 }, "trials must be"],
    [{ concurrency: 1.5 }, "concurrency must be"],
    [{ budget: { usd: Number.NaN } }, "budget"]
  ])("refuses %j", (options, message) => expect(trialsOf(suiteOf(hello), options)).rejects.toThrow(message))
})

describe("inside a test runner", () => {
  const evals = openSuite(
    suiteOf({
      good: { user: doing(cancel), expect: { state: [cancel] } },
      bad: { user: doing(cancel), expect: { state: [] } }
    })
  )
  afterAll(evals.close)

  it("a case that passes resolves", () => evals.assert("good"))

  it("a case that fails rejects with the rows that differ", () =>
    expect(evals.assert("bad")).rejects.toThrow(/orders, expected: .*"open".*\n.*orders, actual: .*"cancelled"/))
})

it("a case's fingerprint changes with what it asks and how it is graded, and with nothing else", () => {
  const plain = { user: "Hi.", expect: { says: ["a"], maxSteps: 1 }, graders: { short: () => true } }
  const of = (edit: object, shared: object = {}) => suiteOf({ a: { ...plain, ...edit } }, shared).cases[0]!.fingerprint
  const edits = [
    { user: "Hello." },
    { principal: "bo" },
    { given: [cancel] },
    { approvals: "deny" },
    { standIns: { count: 1 } },
    { expect: { says: ["b"], maxSteps: 1 } },
    { graders: { short: () => false } },
    { version: 1 },
    { version: 2 }
  ]
  const all = [of({}), of({}, { expect: { noRefusals: true } }), ...edits.map((edit) => of(edit))]
  expect(new Set(all).size).toBe(all.length)
  expect([
    of({ model: down }),
    of({ expect: { maxSteps: 1, says: ["a"] } }),
    of({}, { agent: Boss, trials: 2 })
  ]).toEqual(Array(3).fill(of({})))
  expect(of({ version: 1, user: "Tomorrow." })).toBe(of({ version: 1 }))
})

it("a suite refuses a misspelt tool, which would never be called", () => {
  const cases = { a: { user: "Hi.", expect: { notCalled: [{ tool: "cancle" }] } } }
  expect(() => suiteOf(cases)).toThrow('did you mean "cancel"?')
})

it("JSONL gives cases, and names the line that is not one", () => {
  const folder = mkdtempSync(join(tmpdir(), "cases-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const [file, json] = [join(folder, "cases.jsonl"), { id: "a", principal: { id: "ada", role: "x" }, user: ["Hi."] }]
  writeFileSync(file, `\uFEFF${JSON.stringify(json)}\r\n\r\n`)
  expect(Case.readJsonl(file)).toEqual([json])
  writeFileSync(file, `\n${JSON.stringify({ ...json, expect: { say: ["x"] } })}`)
  expect(() => Case.readJsonl(file)).toThrow(/cases\.jsonl:2: expect\.say: A case has no such field\.$/)
})
