// Caching, retry, validation and the circuit breaker, through an agent with a scripted model.
import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Logger, Schema } from "effect"
import { TestClock } from "effect/testing"
import {
  FieldMarking,
  Paging,
  Permission,
  type Principal,
  SelectorSpec,
  ServiceSpec,
  Transactor
} from "effect-spec-agents"
import { Agent, AgentStore, type Capability } from "effect-spec-agents/agent"
import { CircuitBreaker, ResultCache, Retry, Validation } from "effect-spec-agents/middleware"
import { scriptedModel } from "effect-spec-agents/testing"
import { AgentDeps, SpecToolset, Tool, ToolError, Toolset } from "effect-spec-agents/tools"

const description = "A tool."
const ada = { id: "ada", tenantId: "north" }
const code = (code: string) => ({ error: { code } })
class Project extends Context.Service<Project, { readonly key: string }>()("Project") {}

/** Specs over one row, and a way to make one call of an agent's tool in a new run. */
const setUp = Effect.gen(function* () {
  const world = { reads: 0, member: true, staff: true, ownerId: "ada", project: "p", region: "eu" }
  const IsMember = Permission.make(() => world.member)
  const IsStaff = Permission.make(() => world.staff)
  const IsOwner = Permission.row<{ ownerId: string }>(({ principal, instance }) => instance.ownerId === principal.id)
  const read = () => Effect.sync(() => ({ reads: ++world.reads, ownerId: world.ownerId }))
  const presenter = Schema.Struct({ reads: Schema.Int })
  const one = { kind: "one", description, presenter } as const

  class Count extends SelectorSpec<Count>()("count", {
    ...one,
    reads: { n: Schema.optionalKey(Schema.Int), region: Schema.String },
    seeds: [Project]
  })
    .selector(read)
    .permissions(IsMember) {}
  class Row extends SelectorSpec<Row>()("row", one).selector(read).permissions(Permission.anyOf(IsStaff, IsOwner)) {}
  class Rows extends SelectorSpec<Rows>()("rows", { ...one, kind: "list" })
    .selector((_, { principal }) =>
      Effect.map(read(), (row) => Paging.fromArray([row].filter(({ ownerId }) => ownerId === principal.id)))
    )
    .permissions(IsOwner) {}
  class Limited extends SelectorSpec<Limited>()("limited", {
    ...one,
    presenter: Schema.Struct({ ownerId: Schema.String.pipe(FieldMarking.visibleTo(IsStaff)) })
  })
    .selector(read)
    .permissions(IsMember) {}
  class Touch extends ServiceSpec<Touch>()("touch", { description, destructive: false })
    .permissions(IsMember)
    .service(() => Effect.void) {}

  const specs = SpecToolset.make(
    { count: Count, row: Row, rows: Rows, limited: Limited, touch: Touch },
    {
      callSeeds: () => Layer.succeed(Project, { key: world.project }),
      toolServerArguments: () => ({ count: { bound: { region: world.region } } })
    }
  )
  const model = scriptedModel(({ prompt, results }) =>
    results.length > 0 ? JSON.stringify(results[0]!.result) : { calls: [JSON.parse(prompt)] }
  )
  const logs: Array<string> = []
  const services = yield* Layer.build(
    Layer.mergeAll(Count.layer, Row.layer, Rows.layer, Limited.layer, Touch.layer).pipe(
      Layer.provide(Transactor.layerNone),
      Layer.merge(Layer.mergeAll(AgentStore.layerMemory, model.layer)),
      Layer.merge(Logger.layer([Logger.make(({ message }) => void logs.push(String(message)))]))
    )
  )
  const as = (user: Principal) => Effect.provide([Layer.succeedContext(services), AgentDeps.layer({ user })])
  const calling =
    (agent: Agent.Agent<Count | Row | Rows | Limited | Touch>) =>
    (name: string, args: object = {}, user: Principal = ada) =>
      agent.handle(JSON.stringify({ name, arguments: args })).pipe(
        Effect.map(({ status, text }) => (status === "completed" ? JSON.parse(text) : status)),
        as(user)
      )
  return { world, specs, read, calling, as, logs, Row, Touch }
})

const levels = {
  capability: <R>(toolset: Toolset.Toolset<R>) => ({
    toolsets: [toolset],
    capabilities: [ResultCache.make({ tools: "all" })]
  }),
  toolset: <R>(toolset: Toolset.Toolset<R>) => ({
    toolsets: [Toolset.cached({}, toolset)],
    capabilities: [] as Array<Capability.Capability>
  })
}

for (const [level, cached] of Object.entries(levels)) {
  it.effect(`a ${level}'s cache crosses no principal, argument, server argument, seed, write or expiry`, () =>
    Effect.gen(function* () {
      const { world, specs, calling } = yield* setUp
      const call = calling(Agent.make("a", cached(specs)))
      const count = (user?: Principal) => call("count", { n: 1 }, user)
      expect([yield* count(), yield* call("count", { n: "1" })]).toEqual([{ reads: 1 }, { reads: 1 }])
      expect(yield* count({ ...ada, id: "bob" })).toEqual({ reads: 2 })
      expect(yield* count({ ...ada, tenantId: "south" })).toEqual({ reads: 3 })
      expect(yield* call("count", { n: 2 })).toEqual({ reads: 4 })
      world.region = "us"
      expect(yield* count()).toEqual({ reads: 5 })
      world.project = "q"
      expect(yield* count()).toEqual({ reads: 6 })
      yield* call("touch", {}, { ...ada, id: "bob" })
      expect(yield* count()).toEqual({ reads: 6 })
      yield* call("touch")
      expect(yield* count()).toEqual({ reads: 7 })
      yield* TestClock.adjust("1 minute")
      expect(yield* count()).toEqual({ reads: 8 })
    })
  )

  it.effect(`a ${level}'s cache gives nothing that a right which was taken away gave`, () =>
    Effect.gen(function* () {
      const { world, specs, calling, read, Row } = yield* setUp
      const nested = Tool.make("nested", {
        description,
        readOnly: true,
        handler: () => Effect.tap(Row.dispatch(), read)
      })
      const call = calling(Agent.make("a", cached(Toolset.combined(specs, Toolset.make("t", [nested])))))
      const all = Effect.forEach(["row", "nested", "rows", "limited"], (name) => call(name))
      expect(yield* all).toMatchObject([{ reads: 1 }, { reads: 2 }, { items: [{}] }, { ownerId: "ada" }])
      Object.assign(world, { staff: false, ownerId: "bob" })
      const after = yield* all
      expect(after).toMatchObject([code("not_permitted"), code("not_permitted"), { items: [] }, {}])
      expect(after[3]).toEqual({})
      yield* call("count")
      world.member = false
      expect(yield* call("count")).toMatchObject(code("not_permitted"))
    })
  )

  it.effect(`a result in a ${level}'s cache still stops at the gate`, () =>
    Effect.gen(function* () {
      const { specs, calling, world } = yield* setUp
      const settings = cached(specs)
      yield* calling(Agent.make("a", settings))("count")
      expect(yield* calling(Agent.make("b", { ...settings, requireApproval: ["count"] }))("count")).toBe(
        "awaiting_approval"
      )
      expect(world.reads).toBe(1)
    })
  )
}

it.effect("a tool's cache keeps no failure, stays within its bounds, and ends with a write on any surface", () =>
  Effect.gen(function* () {
    const { calling, as, Touch } = yield* setUp
    const seen: Array<number> = []
    const look = Tool.make("look", {
      description,
      parameters: { n: Schema.Int },
      readOnly: true,
      cache: { maxEntries: 2, maxSize: 50 },
      handler: ({ n }) => (seen.push(n), n < 0 ? new ToolError({ message: "No." }) : Effect.succeed("x".repeat(n)))
    })
    const write = Tool.make("write", { description, handler: () => Effect.void })
    const call = calling(Agent.make("a", { tools: [look, write] }))
    const misses = (...all: Array<number>) =>
      Effect.map(
        Effect.forEach(all, (n) => call("look", { n })),
        () => seen.splice(0)
      )
    expect(yield* misses(-1, -1, 99, 99)).toEqual([-1, -1, 99, 99])
    expect(yield* misses(1, 2, 1, 3, 1, 2)).toEqual([1, 2, 3, 2])
    yield* as(ada)(Touch.dispatch())
    expect(yield* misses(2, 2)).toEqual([2])
    yield* call("write")
    expect(yield* misses(2, 2)).toEqual([2])
  })
)

/** A tool that fails as `failure` says, `left` times. */
const flaky = (name: string, failure: string, metadata: Partial<Tool.ToolMetadata> = { readOnly: true }) => {
  const state = { left: 2, attempts: 0 }
  const fail = failure === "defect" ? Effect.die("down") : Effect.fail(new ToolError({ code: failure, message: "No." }))
  const handler = () => (state.attempts++, state.left-- > 0 ? fail : Effect.succeed("ok"))
  return { state, tool: Tool.make(name, { description, handler, ...metadata }) }
}

for (const level of ["capability", "toolset"]) {
  it.effect(`a ${level}'s retry repeats outages, and no refusal or write that may have happened`, () =>
    Effect.gen(function* () {
      const { calling } = yield* setUp
      const all = [
        flaky("read", "defect"),
        flaky("busy", "busy"),
        flaky("put", "unavailable", { idempotent: true }),
        flaky("refused", "not_found"),
        flaky("write", "defect", {}),
        flaky("slow_write", "timeout", {}),
        flaky("unknown", "outcome_unknown", { idempotent: true })
      ]
      const [toolset, policy] = [
        Toolset.make(
          "t",
          all.map(({ tool }) => tool)
        ),
        { baseDelay: 0, codes: ["busy"] }
      ]
      const call = calling(
        level === "toolset"
          ? Agent.make("a", { toolsets: [Toolset.retried(policy, toolset)] })
          : Agent.make("a", { toolsets: [toolset], capabilities: [Retry.make(policy)] })
      )
      expect((yield* Effect.forEach(all, ({ tool }) => call(tool.name))).slice(0, 3)).toEqual(["ok", "ok", "ok"])
      expect(all.map(({ state }) => state.attempts)).toEqual([3, 3, 3, 1, 1, 1, 1])
    })
  )
}

it.effect("a tool's own retry gives up after its times", () =>
  Effect.gen(function* () {
    const { calling } = yield* setUp
    let attempts = 0
    const handler = () => (attempts++, Effect.die("down"))
    const tool = Tool.make("a", { description, readOnly: true, retry: { times: 2, baseDelay: 0 }, handler })
    expect([yield* calling(Agent.make("a", { tools: [tool] }))("a"), attempts]).toMatchObject([code("internal"), 3])
  })
)

it.effect("outages open a tool's circuit for one tenant until it recovers, and refusals do not", () =>
  Effect.gen(function* () {
    const { calling } = yield* setUp
    const [down, picky] = [flaky("down", "defect"), flaky("picky", "not_found")]
    const call = calling(
      Agent.make("a", { tools: [down.tool, picky.tool], capabilities: [CircuitBreaker.make({ failures: 2 })] })
    )
    const thrice = (name: string) => Effect.forEach([1, 2, 3], () => call(name))
    expect(yield* thrice("down")).toMatchObject([code("internal"), code("internal"), code("circuit_open")])
    expect(down.state.attempts).toBe(2)
    expect(yield* thrice("picky")).toMatchObject([code("not_found"), code("not_found"), "ok"])
    expect(yield* call("down", {}, { ...ada, tenantId: "south" })).toBe("ok")
    yield* TestClock.adjust("30 seconds")
    expect(yield* thrice("down")).toEqual(["ok", "ok", "ok"])
  })
)

it.effect("validation judges the arguments that would be used, before anyone is asked, and quotes no secret", () =>
  Effect.gen(function* () {
    const { calling, specs, world, logs } = yield* setUp
    const login = Tool.make("login", {
      description,
      destructive: true,
      parameters: { password: FieldMarking.secret(Schema.String) },
      handler: () => Effect.void
    })
    const validation = Validation.make({
      tools: ["count", "login", "logout"],
      check: (args) => args.n === 1 || `Not ${JSON.stringify(args)}`
    })
    const call = calling(Agent.make("a", { tools: [login], toolsets: [specs], capabilities: [validation] }))
    expect(yield* call("count", { n: "2", region: "mars" })).toEqual({
      error: { code: "invalid_arguments", message: 'Not {"n":2,"region":"eu"}' }
    })
    expect(yield* call("login", { password: "hunter2" })).toMatchObject({
      error: { message: 'Not {"password":"[secret]"}' }
    })
    expect(yield* call("count", { n: "many" })).toMatchObject({ error: { issues: [{ path: ["n"] }] } })
    expect(world.reads).toBe(0)
    expect([yield* call("count", { n: "1" }), yield* call("row")]).toEqual([{ reads: 1 }, { reads: 2 }])
    expect(logs).toEqual([expect.stringContaining('Validation names "logout"')])
  })
)
