import { readFileSync } from "node:fs"
import { Deferred, Effect, Layer, Result, Schema, Semaphore } from "effect"
import { Agent, RunLimits } from "effect-spec-agents/agent"
import { agent, AgentRegistry, Cluster, human, parallel, phase, pipeline } from "effect-spec-agents/workflows"
import { step, subworkflow, Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { describe, expect, it } from "vitest"
import { databases } from "../../store/test/databases.ts"
import { ask, atOnce, begin, define, deployed, finish, inTurn, makeWorld, memory, until } from "./deploying.ts"
import { besideStep, plain, released, unusual } from "./released/cases.ts"

const within = (world, body, store = memory) =>
  Effect.gen(body).pipe(Effect.provide([store, world.services], { local: true }), Effect.runPromise)

const side = (...branches) => Effect.map(parallel(branches), (all) => all.map(Result.getOrThrow))
const versions = (code, world) => [true, false].map((isOld) => define(() => code(isOld, world)))
const child = (code, options?, name = "child") =>
  subworkflow(
    define(() => code, options, name),
    {}
  )

/** Starts an execution, and answers its first question if that is "First?". */
const underWay = Effect.fnUntraced(function* (workflow) {
  const execution = yield* begin(workflow)
  const [first] = execution.questions
  if (!first?.question.startsWith("First")) return execution
  yield* Workflows.answer(execution.id, first.id, true)
  return yield* Workflows.settled(execution.id)
})

describe.concurrent("an execution goes on, and repeats nothing, after a deploy that", () => {
  it.for([
    ["rewords a finished agent's prompt", (old) => inTurn(agent(old ? "teh" : "the"), ask()), ["re: teh", true], []],
    [
      "rewords a prompt while another agent waits for an approval",
      (old, { Clerk }) => inTurn(agent(old ? "teh" : "the"), agent("Close it.", { using: Clerk })),
      ["re: teh", "Closed."],
      ["closed"]
    ],
    [
      "rewords the prompt of a loop that is half done",
      (old) => Effect.forEach([1, 2], () => inTurn(agent(old ? "teh" : "the"), ask())),
      [
        ["re: teh", true],
        ["re: the", true]
      ],
      ["the"]
    ],
    [
      "rewords the prompt of every item in a pipeline",
      (old) =>
        Effect.map(
          pipeline(
            "ab",
            (item) => agent(`${old ? "teh" : "the"} ${item}`),
            (draft) => Effect.as(ask(draft), draft)
          ),
          (all) => all.map(Result.getOrThrow)
        ),
      ["re: teh a", "re: teh b"],
      []
    ],
    [
      "rewords a prompt in a subworkflow",
      (old) => child(inTurn(agent(old ? "teh" : "the"), ask())),
      ["re: teh", true],
      []
    ],
    [
      "renames a finished phase",
      (old, { work }) => inTurn(phase(old ? "Pay" : "Payment", work("charge")), ask()),
      [null, true],
      []
    ],
    [
      "renames the phase in which it waits",
      (old, { work }) => phase(old ? "Pay" : "Payment", inTurn(work("charge"), ask(), work("mail"))),
      [null, true, null],
      ["mail"]
    ],
    [
      "changes what it has yet to do",
      (old, { work }) => inTurn(work("a"), ask(), old ? work("b") : side(agent("c"), ask("New?"))),
      [null, true, ["re: c", true]],
      ["c"]
    ],
    [
      "puts a timeout on a finished call",
      (old) => inTurn(old ? agent("a") : Effect.timeout(agent("a"), "1 minute"), ask()),
      ["re: a", true],
      []
    ]
  ])("%s", ([, code, result, rest], { expect }) => {
    const world = makeWorld()
    const [before, after] = versions(code, world)
    return within(world, function* () {
      const execution = yield* deployed(before, underWay(before))
      world.done.length = 0
      expect(yield* deployed(after, finish(execution, world))).toMatchObject({ status: "completed", result })
      expect(world.done).toEqual(rest)
    })
  })
})

describe.concurrent("an execution is blocked with nothing done, and goes on after a rollback, when a deploy", () => {
  const typed = (name, result, value) => step(name, { result }, () => Effect.succeed(value))
  it.for([
    ["inserts a step", (old, { work }) => inTurn(...(old ? [] : [work("new")]), work("a"), ask())],
    ["inserts an agent before another", (old) => inTurn(...(old ? [] : [agent("new")]), agent("a"), ask())],
    [
      "inserts an agent before one that waits for an approval",
      (old, { Clerk }) => inTurn(...(old ? [] : [agent("new", { using: Clerk })]), agent("Close it.", { using: Clerk }))
    ],
    ["rewords an agent that waits", (old, { Clerk }) => agent(old ? "Close it." : "Close that.", { using: Clerk })],
    ["removes a step", (old, { work }) => inTurn(work("a"), ...(old ? [work("b")] : []), ask())],
    ["removes the question", (old, { work }) => inTurn(work("a"), ...(old ? [ask()] : []))],
    ["renames a step", (old, { work }) => inTurn(work(old ? "charge" : "bill"), ask())],
    ["swaps two steps", (old, { work }) => inTurn(...(old ? "ab" : "ba").split("").map(work), ask())],
    ["swaps two branches", (old) => inTurn(side(...(old ? "ab" : "ba").split("").map((text) => agent(text))), ask())],
    ["puts a branch before the others", (old) => side(...(old ? [] : [agent("new")]), agent("a"), agent("b"), ask())],
    ["renames a step in one branch", (old, { work }) => side(inTurn(work(old ? "a" : "b")), inTurn(ask(), work("c")))],
    [
      "rewords one agent under Effect.all",
      (old, { work }) => inTurn(atOnce(inTurn(work("a"), work("b")), agent(old ? "teh" : "the")), ask())
    ],
    [
      "removes an agent under a timeout",
      (old) => inTurn(...(old ? "ab" : "a").split("").map((text) => Effect.timeout(agent(text), "1 minute")), ask())
    ],
    [
      "renames a step under a lock that waiting branches share",
      (old, { work }) =>
        Effect.suspend(() => {
          const lock = Semaphore.makeUnsafe(1)
          return side(lock.withPermit(ask()), lock.withPermit(inTurn(work(old ? "a" : "b"))))
        })
    ],
    ["shortens a loop", (old, { work }) => inTurn(...Array(old ? 3 : 2).fill(work("a")), ask())],
    ["wraps a step in a phase", (old, { work }) => inTurn(old ? work("a") : phase("Work", work("a")), ask())],
    ["moves a step into a subworkflow", (old, { work }) => inTurn(old ? work("a") : child(work("a")), ask())],
    ["renames a subworkflow", (old, { work }) => child(inTurn(work("a"), ask()), {}, old ? "child" : "other")],
    ["gives a call to another agent", (old) => inTurn(agent("a", { using: Agent.make(old ? "x" : "y", {}) }), ask())],
    [
      "changes a step's result",
      (old) => inTurn(old ? typed("a", Schema.String, "") : typed("a", Schema.Int, 1), ask())
    ],
    ["has a defect", (old, { work }) => phase("Work", inTurn(work("a"), old ? ask() : Effect.die("a typo")))],
    ["rewords an open question", (old, { work }) => inTurn(ask(old ? "Pay $10?" : "Pay $1000?"), work("pay"))],
    ["rewords an answered question", (old) => inTurn(ask(old ? "First, $10?" : "First, $1000?"), ask())],
    [
      "changes what an answer may be",
      (old) => human("Go on?", old ? Schema.Boolean : Schema.Union([Schema.Boolean, Schema.Null]))
    ],
    [
      "polishes a draft before its answered question",
      (old) => inTurn(agent("draft"), ...(old ? [] : [agent("polish")]), ask("First, send it?"), ask())
    ],
    [
      "moves a draft before an answered question",
      (old) => inTurn(...(old ? [ask("First?"), agent("draft")] : [agent("draft"), ask("First?")]), ask())
    ],
    ["has a lower revision of a subworkflow", (old) => child(ask(), { revision: old ? 2 : 1 })]
  ])("%s", ([, code], { expect }) => {
    const [world, undisturbed] = [makeWorld(), makeWorld()]
    const [before, after] = versions(code, world)
    return within(world, function* () {
      const execution = yield* deployed(before, underWay(before))
      const soFar = [...world.done]
      const blocked = yield* deployed(after, finish(execution, world))
      expect(blocked).toMatchObject({ status: "blocked", error: { code: "code_changed" } })
      expect([world.done, blocked.steps.length]).toEqual([soFar, execution.steps.length])

      const { status, error, result } = yield* deployed(before, finish(blocked, world))
      const [same] = versions(code, undisturbed)
      const control = yield* Effect.promise(() =>
        within(undisturbed, function* () {
          return yield* deployed(
            same,
            Effect.flatMap(begin(same), (begun) => finish(begun, undisturbed))
          )
        })
      )
      expect([status, error, result]).toEqual(["completed", undefined, control.result])
      expect(world.done.toSorted()).toEqual(undisturbed.done.toSorted())
    })
  })
})

describe.concurrent("unchanged code is not blocked by", () => {
  const timedOut = ({ work }) =>
    inTurn(
      Effect.ignore(
        Effect.timeout(
          step("slow", {}, () => Effect.never),
          1500
        )
      ),
      ask(),
      work("last")
    )
  const cases = (world) => ({
    ...unusual(world),
    "a call that timed out": timedOut(world),
    "a lock that waiting branches share": Effect.suspend(() => {
      const lock = Semaphore.makeUnsafe(1)
      return inTurn(side(lock.withPermit(ask("A?")), lock.withPermit(ask("B?"))), world.work("last"))
    }),
    "a lock that forks took in another order than they began": Effect.suspend(() => {
      const lock = Semaphore.makeUnsafe(1)
      const slow = step("slow", {}, () => Effect.sleep(200))
      const forks = atOnce(
        inTurn(slow, lock.withPermit(ask())),
        inTurn(world.work("a"), lock.withPermit(world.work("b")))
      )
      return inTurn(forks, world.work("last"))
    })
  })
  it.for(Object.keys(cases(makeWorld())))("%s", (name, { expect }) => {
    const world = makeWorld()
    const workflow = define(() => cases(world)[name])
    return within(world, function* () {
      const execution = yield* deployed(workflow, begin(workflow))
      world.done.length = 0
      expect((yield* deployed(workflow, finish(execution, world))).status).toBe("completed")
      expect(world.done).toEqual(["last"])
    })
  })
})

describe.concurrent("what release 0.1 stored", () => {
  const stored = JSON.parse(readFileSync(new URL("released/executions.json", import.meta.url), "utf8"))

  const restore = Effect.fnUntraced(function* ({ record, entries }) {
    const { repository } = yield* WorkflowStore
    yield* repository.create({ ...record, status: "running", turn: 0 })
    for (const entry of entries) yield* repository.put(record.id, 0, entry)
    return { id: record.id, version: 0 }
  })

  it.for(Object.keys(stored))("goes on after %s, and repeats nothing", (name, { expect }) => {
    const world = makeWorld()
    return within(world, function* () {
      const execution = yield* restore(stored[name])
      expect(
        (yield* deployed(
          define(() => released(world)[name]),
          finish(execution, world)
        )).status
      ).toBe("completed")
      expect(world.done).toEqual(["last"])
    })
  })

  const worded = (world, word?: string) => ({ plain: plain(world, word), ...besideStep(world, word) })

  it.for(Object.keys(worded(makeWorld())))(
    "is blocked by new words, whose place it did not store: %s",
    (name, { expect }) => {
      const world = makeWorld()
      return within(world, function* () {
        const blocked = yield* deployed(
          define(() => worded(world, "the")[name]),
          finish(yield* restore(stored[name]), world)
        )
        expect([blocked.status, world.done]).toEqual(["blocked", []])
        expect(
          (yield* deployed(
            define(() => worded(world)[name]),
            finish(blocked, world)
          )).status
        ).toBe("completed")
      })
    }
  )
})

it("a race has the same winner when it is replayed, though the loser has a stored outcome too", () => {
  const world = makeWorld()
  const named = (name, time) => step(name, { result: Schema.String }, () => Effect.delay(Effect.succeed(name), time))
  const race = Effect.race(Effect.uninterruptible(named("slow", 200)), named("quick", 0))
  const workflow = define(() => Effect.flatMap(race, (winner) => Effect.as(ask(winner), winner)))
  return within(world, function* () {
    const execution = yield* deployed(workflow, begin(workflow))
    expect(execution.steps.map(({ status }) => status)).toEqual(["completed", "completed", "waiting"])
    expect((yield* deployed(workflow, finish(execution, world))).result).toBe(execution.questions[0].question)
  })
})

it("a step that outlasts its grace keeps its key in a renamed phase", () => {
  const [world, began] = [makeWorld(), Deferred.makeUnsafe()]
  const charge = (then) => step("charge", {}, (key) => Effect.suspend(() => (world.keys.push(key), then)))
  const before = define(() => phase("Pay", charge(Effect.andThen(Deferred.succeed(began, 0), Effect.never))))
  const after = define(() => inTurn(phase("Payment", charge(Effect.void))))
  return within(world, function* () {
    const { id } = yield* deployed(before, Effect.tap(Workflows.start(before, {}), Deferred.await(began))).pipe(
      Effect.provide(RunLimits.layer({ shutdownGrace: 50 }))
    )
    expect((yield* deployed(after, Workflows.settled(id))).status).toBe("completed")
    expect(world.keys).toEqual([world.keys[0], world.keys[0]])
  })
})

it("an agent inside a step is not run again in other words", () => {
  const world = makeWorld()
  const [before, after] = versions(
    (old, { Clerk }) =>
      inTurn(
        step("both", {}, () => Effect.asVoid(inTurn(agent(old ? "teh" : "the"), agent("Close it.", { using: Clerk }))))
      ),
    world
  )
  return within(world, function* () {
    const execution = yield* deployed(before, begin(before))
    expect((yield* deployed(after, finish(execution, world))).status).toBe("completed")
    expect(world.done).toEqual(["teh", "Close it.", "closed"])
  })
})

it("a run whose agent has left the registry waits for it to come back", () => {
  const world = makeWorld()
  const workflow = define(() => agent("Close it.", { using: "clerk" }))
  const having = (agents, work) => Effect.provide(deployed(workflow, work), AgentRegistry.layer(agents))
  return within(world, function* () {
    const blocked = yield* having([], finish(yield* having([world.Clerk], begin(workflow)), world))
    expect(blocked.error.message).toContain('no agent "clerk"')
    expect((yield* having([world.Clerk], finish(blocked, world))).result).toBe("Closed.")
  })
})

it("arguments or a result that the code now refuses are named as the cause", () => {
  const world = makeWorld()
  const before = define(() => ask(), { args: { amount: Schema.String } })
  const after = define(() => ask(), { args: { amount: Schema.Int }, result: Schema.String })
  return within(world, function* () {
    const blocked = yield* deployed(after, finish(yield* deployed(before, begin(before, { amount: "ten" })), world))
    expect(blocked.error.message).toContain("refuses the arguments")
    yield* deployed(before, finish(blocked, world))
    expect((yield* deployed(after, Effect.flip(Workflows.result(after, blocked.id)))).code).toBe("code_changed")
  })
})

it("a blocked execution still runs out of its wall time", () => {
  const world = makeWorld()
  const [before, after] = [define(() => ask()), define(() => ask("Well?"), { budget: { wallTime: 1500 } })]
  return within(world, function* () {
    const execution = yield* deployed(before, begin(before))
    const failure = Effect.andThen(finish(execution, world), Effect.flip(Workflows.result(after, execution.id)))
    expect((yield* deployed(after, failure)).code).toBe("timed_out")
  })
})

const stores = [
  { name: "memory", store: memory },
  ...databases.map(({ name, layer }) => ({
    name,
    store: WorkflowStore.layerSql.pipe(Layer.provide(Cluster.layerSingle), Layer.provideMerge(layer))
  }))
]

it.each(stores)("on $name, each execution keeps its revision through deploys, rollbacks and a rename", ({ store }) => {
  const world = makeWorld()
  const { work } = world
  const first = define(() => inTurn(ask(), work("pay")))
  const second = define(
    (_, { revision }) =>
      revision < 2 ? inTurn(ask(), work("pay")) : inTurn(work("check"), ask("Sure?"), work("wire")),
    { revision: 2 }
  )
  const renamed = define(() => ask(), {}, "other")
  return within(
    world,
    function* () {
      const old = yield* deployed(first, begin(first))
      const young = yield* deployed(second, begin(second))
      const refusal = ({ id, questions }) =>
        Effect.all([Effect.flip(Workflows.answer(id, questions[0].id, true)), until(id, ({ error }) => error)])

      const [conflict, tooNew] = yield* deployed(first, refusal(young))
      expect(conflict).toMatchObject({ _tag: "Conflict", message: expect.stringContaining("it began under 2") })
      expect(tooNew).toMatchObject({ status: "blocked", revision: 2, error: { code: "code_changed" } })
      const [[, unserved], { items }] = yield* deployed(renamed, Effect.all([refusal(old), Workflows.list()]))
      expect(items.at(-1)).toMatchObject({ id: old.id, status: "blocked", error: { code: "not_served" } })

      const cured = ({ id }) =>
        Effect.flatMap(
          until(id, ({ status }) => status === "waiting"),
          (now) => finish(now, world)
        )
      const ends = yield* deployed(second, Effect.forEach([unserved, tooNew], cured))
      expect([ends.map(({ status }) => status), world.done]).toEqual([
        ["completed", "completed"],
        ["check", "pay", "wire"]
      ])
    },
    store
  )
})

it.each(stores)("on $name, a process that stops lets the steps under way finish, and begins no other", ({ store }) => {
  const [world, began] = [makeWorld(), Deferred.makeUnsafe()]
  const credit = step("credit", {}, async () => {
    Deferred.doneUnsafe(began, Effect.void)
    await new Promise((resolve) => setTimeout(resolve, 500))
    world.done.push("credit")
  })
  const workflow = define(() => side(inTurn(phase("Pay", credit), world.work("last"))))
  const body = function* () {
    const { id } = yield* deployed(workflow, Effect.tap(Workflows.start(workflow, {}), Deferred.await(began)))
    expect(world.done).toEqual(["credit"])
    expect((yield* deployed(workflow, Workflows.settled(id))).status).toBe("completed")
    expect(world.done).toEqual(["credit", "last"])
  }
  return within(world, body, store)
})

it("a question inside a step's work fails, since nothing could take its answer", () => {
  const world = makeWorld()
  const workflow = define(() => step("ask", {}, () => Effect.asVoid(ask())))
  return within(world, function* () {
    expect(yield* deployed(workflow, begin(workflow))).toMatchObject({ status: "failed", questions: [] })
  })
})
