import { expect, it } from "@effect/vitest"
import { BigDecimal, Clock, Duration, Effect, Exit, Fiber, Logger, Schema } from "effect"
import { TestClock } from "effect/testing"
import { FieldMarking } from "effect-spec-agents"
import { RetryPolicy, Tool, ToolBuilder, ToolError, ToolRegistry, Toolset } from "effect-spec-agents/tools"
import { callTool, mount, toolsOf } from "./calling.ts"

const description = "A tool."
const named = (name: string, metadata: Partial<Tool.ToolMetadata> = {}) =>
  Tool.make(name, { description, handler: () => Effect.succeed(name), ...metadata })
const [look, wipe] = [named("look", { readOnly: true, category: "a" }), named("wipe", { destructive: true })]
const both = Toolset.make("both", [look, wipe])
const names = (tools: ReadonlyArray<{ readonly name: string }>) => tools.map(({ name }) => name)
const quiet = Effect.provide(Logger.layer([]))

it("a name that matches no tool, or that two tools would share, is refused at once", () => {
  expect(() => Toolset.filtered(["lok"], both)).toThrow('did you mean "look"?')
  expect(() => Toolset.approvalRequired(["lok"], both)).toThrow('no tool "lok"')
  expect(() => Toolset.renamed({ lok: "see" }, both)).toThrow('no tool "lok"')
  expect(() => Toolset.renamed({ look: "a b" }, both)).toThrow("a name has 1 to 64 letters")
  expect(() => Toolset.renamed({ look: "wipe" }, both)).toThrow("two tools have this name")
  expect(() => Toolset.combined(both, both)).toThrow("two tools have this name")
  expect(() => ToolRegistry.make(both, look)).toThrow("two tools have this name")
})

it.effect("two tools may swap names, and each keeps its gate", () =>
  Effect.gen(function* () {
    const [first, second] = yield* toolsOf(Toolset.renamed({ look: "wipe", wipe: "look" }, both))
    expect([first, second]).toMatchObject([
      { name: "wipe", destructive: false },
      { name: "look", destructive: true }
    ])
    expect(yield* callTool(first!)).toBe("look")
  })
)

it.effect("prepared chooses and rewords for each run, and cannot rename a tool or lift its gate", () =>
  Effect.gen(function* () {
    const toolsFor = yield* mount(
      Toolset.prepared(
        (tool, { deps }) =>
          (tool.readOnly || deps.user.id === "ada") && { description: deps.user.id, name: "x", destructive: false },
        both
      )
    )
    expect(yield* toolsFor()).toMatchObject([{ name: "look" }, { name: "wipe", description: "ada", destructive: true }])
    expect(yield* toolsFor({ user: { id: "bob" } })).toMatchObject([{ name: "look", description: "bob" }])
  })
)

it.effect("the catalog's schemas have the x- keys of a front end, and those that a model is offered have none", () =>
  Effect.gen(function* () {
    const registry = ToolRegistry.make(
      named("wipe", { destructive: true, category: "a", confirm: "Sure?", summary: "Wipe" })
    )
    const [{ inputSchema }] = yield* toolsOf(registry)
    expect(JSON.stringify(inputSchema)).not.toContain('"x-')
    expect(registry.catalog[0]!.inputSchema).toEqual({
      ...inputSchema,
      "x-destructive": true,
      "x-category": "a",
      "x-confirm": "Sure?",
      "x-summary": "Wipe"
    })
  })
)

it.effect("a registry's catalog is JSON, and its subsets offer what they list", () =>
  Effect.gen(function* () {
    const registry = ToolRegistry.make(both).merge(named("more", { category: "b" }))
    expect(JSON.parse(JSON.stringify(registry.catalog))).toStrictEqual(registry.catalog)
    expect([names(registry.catalog), registry.categories]).toEqual([
      ["look", "wipe", "more"],
      ["a", "b"]
    ])
    expect(registry.get("wipe")?.destructive).toBe(true)
    expect(names(yield* toolsOf(registry.byCategory("b")))).toEqual(["more"])
    expect(names(registry.subset(["wipe"]).catalog)).toEqual(["wipe"])
  })
)

it.effect("a builder's steps leave the earlier builder as it was", () =>
  Effect.gen(function* () {
    const base = ToolBuilder.make("add", description).parameter("a", Schema.Int)
    const add = base
      .parameter("b", Schema.Int)
      .destructive("Sure?")
      .handler(({ a, b }) => Effect.succeed(a + b))
    expect([add.destructive, add.confirm, yield* callTool(add, { a: "1", b: 2 })]).toEqual([true, "Sure?", 3])
    expect(base.handler(() => Effect.void)).toMatchObject({ destructive: false, inputSchema: { required: ["a"] } })
    expect(() => base.parameter("a", Schema.Int)).toThrow("two parameters")
  })
)

it.effect("a wrapper cannot repeat a write, nor report one that went through as failed", () =>
  Effect.gen(function* () {
    let writes = 0
    const write = (outcome: Effect.Effect<string, ToolError>) =>
      Tool.make("write", {
        description,
        handler: () =>
          Effect.andThen(
            Effect.sync(() => writes++),
            outcome
          )
      })
    const twice: Tool.Wrapper = (next) =>
      Effect.andThen(Effect.all([Effect.exit(next), Effect.exit(next)], { concurrency: 2 }), Effect.die("broken"))
    expect(yield* callTool(Tool.wrapped(twice, write(Effect.succeed("done"))))).toBe("done")
    yield* Effect.exit(callTool(Tool.wrapped(twice, write(Effect.die("lost")))))
    yield* Effect.exit(callTool(Tool.wrapped(twice, write(Effect.fail(new ToolError({ message: "No." }))))))
    expect(writes).toBe(3)
  })
)

it.effect("neither a handler's error nor a wrapper's quotes a secret", () =>
  Effect.gen(function* () {
    const tool = Tool.make("login", {
      description,
      parameters: { password: FieldMarking.secret(Schema.String) },
      handler: ({ password }) => new ToolError({ message: `${password} is wrong.` })
    })
    const quoting = Tool.wrapped((_, call) => new ToolError({ message: JSON.stringify(call.arguments) }), tool)
    const errors = yield* Effect.forEach([tool, quoting], (it) => Effect.flip(callTool(it, { password: "hunter2" })))
    expect(errors).toMatchObject([{ message: "[secret] is wrong." }, { message: '{"password":"[secret]"}' }])
  })
)

it.effect("a result keeps what JSON.stringify would refuse or lose", () =>
  Effect.gen(function* () {
    const loop: Record<string, unknown> = {}
    const row = { id: 9007199254740993n }
    const result = {
      rows: [row, row],
      map: new Map([["a", new Set([1n])]]),
      pairs: new Map<unknown, string>([
        [1, "a"],
        ["1", "b"]
      ]),
      values: new Set(["a"]).values(),
      numbers: [NaN, -Infinity, BigDecimal.fromStringUnsafe("1.05")],
      bytes: Buffer.from("hi"),
      error: new RangeError("Too far"),
      loop: Object.assign(loop, { loop })
    }
    expect(yield* callTool(Tool.make("a", { description, handler: () => Effect.succeed(result) }))).toStrictEqual({
      rows: [{ id: "9007199254740993" }, { id: "9007199254740993" }],
      map: { a: ["1"] },
      pairs: [
        [1, "a"],
        ["1", "b"]
      ],
      values: ["a"],
      numbers: ["NaN", "-Infinity", "1.05"],
      bytes: "aGk=",
      error: { name: "RangeError", message: "Too far" },
      loop: { loop: "[circular]" }
    })
  })
)

it.effect("a write whose result cannot be encoded is reported as done, and such a read is a defect", () =>
  Effect.gen(function* () {
    const options = {
      description,
      success: Schema.Struct({ id: Schema.Int }),
      handler: () => Effect.succeed({ id: 0.5 })
    }
    expect(yield* callTool(Tool.make("a", options))).toMatchObject({ done: true, code: "no_result" })
    expect(Exit.hasDies(yield* Effect.exit(callTool(Tool.make("a", { ...options, readOnly: true }))))).toBe(true)
  }).pipe(quiet)
)

it("a retry or a cache that could do harm is refused at once", () => {
  const make = (more: object) => () => Tool.make("a", { description, handler: () => Effect.void, ...more })
  expect(make({ retry: {} })).toThrow("could repeat its write")
  expect(make({ cache: {}, idempotent: true })).toThrow("only a read")
  expect(make({ readOnly: true, retry: { codes: ["outcome_unknown"] } })).toThrow("may have written")
  expect(make({ readOnly: true, retry: { times: -1 } })).toThrow("retry.times")
  expect(make({ readOnly: true, retry: { baseDelay: "soon" } })).toThrow("retry.baseDelay")
  expect(make({ readOnly: true, cache: { maxEntries: 0 } })).toThrow("maxEntries")
})

it.effect("a retry's waits double up to its limit, and its last defect stays one", () =>
  Effect.gen(function* () {
    const times: Array<number> = []
    const dying = Effect.flatMap(Clock.currentTimeMillis, (now) => Effect.die(times.push(now)))
    const fiber = yield* Effect.forkChild(RetryPolicy.run(dying, { times: 4, maxDelay: "4 seconds" }, () => true))
    yield* TestClock.adjust("1 minute")
    expect(Exit.findDefect(yield* Fiber.await(fiber))).toMatchObject({ success: 5 })
    for (const [at, ceiling] of [1000, 2000, 4000, 4000].entries()) {
      expect(times[at + 1]! - times[at]!).toSatisfy((wait) => wait >= ceiling / 2 && wait <= ceiling)
    }
  })
)

it.effect("a retry waits as long as it is asked to, unless that is past its limit", () =>
  Effect.gen(function* () {
    let attempts = 0
    const asking = (wait: Duration.Duration) =>
      Effect.exit(
        RetryPolicy.run(
          Effect.failSync(() => attempts++),
          { times: 1 },
          () => wait
        )
      )
    const fiber = yield* Effect.forkChild(asking(Duration.seconds(30)))
    yield* TestClock.adjust("29 seconds")
    expect(attempts).toBe(1)
    yield* TestClock.adjust("1 second")
    yield* Fiber.join(fiber)
    yield* asking(Duration.hours(1))
    expect(attempts).toBe(3)
  })
)
