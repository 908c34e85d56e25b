import { expect, it } from "@effect/vitest"
import { Cause, Effect, Schema } from "effect"
import { FieldMarking, NotFound } from "effect-spec-agents"
import { RunContext, Tool, ToolError, Toolset } from "effect-spec-agents/tools"
import { callTool, openHost, toolsOf } from "./calling.ts"

const description = "A tool."
const giving = (result: unknown) => Tool.make("give", { description, handler: () => Effect.succeed(result) })

it("enums, element types, nesting and descriptions are in the schema, and RunContext is not", () => {
  const { inputSchema } = Tool.make("book", {
    description,
    parameters: {
      cabin: Schema.Literals(["economy", "business"]).annotate({ description: "Where to sit." }),
      people: Schema.Array(Schema.Struct({ name: Schema.String, age: Schema.optionalKey(Schema.Int) }))
    },
    handler: () => RunContext.useSync(({ runId }) => runId)
  })
  expect(inputSchema).toMatchObject({
    type: "object",
    required: ["cabin", "people"],
    properties: {
      cabin: { enum: ["economy", "business"], description: "Where to sit." },
      people: { type: "array", items: { required: ["name"], properties: { age: { type: "integer" } } } }
    }
  })
  expect(Object.keys(inputSchema.properties as object)).toEqual(["cabin", "people"])
})

it("a tool keeps its metadata; unless it says so, it writes, is not gated and is not repeated", () => {
  const metadata = { destructive: true, category: "billing", confirm: "Sure?", summary: "Wipe" }
  const handler = () => Effect.void
  expect(Tool.make("a", { description, handler, ...metadata })).toMatchObject(metadata)
  expect(Tool.make("a", { description, handler })).toMatchObject({
    destructive: false,
    readOnly: false,
    idempotent: false
  })
  expect(Tool.make("a", { description, handler, readOnly: true }).idempotent).toBe(true)
})

it("a faulty declaration is refused at once", () => {
  const handler = () => Effect.void
  expect(() => Tool.make("a b", { description, handler })).toThrow("a name has 1 to 64 letters")
  expect(() => Tool.make("a", { description, handler, readOnly: true, destructive: true })).toThrow("keep one")
  expect(() => Tool.make("a", { description, handler, parameters: Schema.String })).toThrow("must be an object")
  expect(() => Toolset.prefixed("x".repeat(61), Toolset.make("t", [giving(1)]))).toThrow("a name has 1 to 64 letters")
})

it.effect("the handler gets decoded arguments, and only once the gate has opened", () =>
  Effect.gen(function* () {
    const seen: Array<unknown> = []
    const tool = Tool.make("a", {
      description,
      parameters: { at: Schema.Date },
      handler: ({ at }) => Effect.sync(() => seen.push(at))
    })
    const sent = '{"at": "1970-01-01T00:00:01Z"}'
    const host = { ...openHost, gate: () => Effect.succeed(false) }
    expect((yield* Effect.flip(callTool(tool, sent, { host })))._tag).toBe("ApprovalRequired")
    expect(yield* Effect.flip(callTool(tool, { at: "soon" }))).toMatchObject({
      code: "invalid_arguments",
      issues: [{ path: ["at"] }]
    })
    yield* callTool(tool, sent)
    expect(seen).toEqual([new Date(1000)])
  })
)

it.effect("a result is JSON, and no result is {}", () =>
  Effect.gen(function* () {
    expect(yield* callTool(giving({ at: new Date(0), gone: undefined }))).toStrictEqual({
      at: "1970-01-01T00:00:00.000Z"
    })
    expect(yield* callTool(giving(undefined))).toEqual({})
  })
)

it.effect("a success schema is an allow-list", () =>
  Effect.gen(function* () {
    const row = { name: "Tea", cost: 1, secret: "s" }
    const success = Schema.Struct({ name: Schema.String, cost: Schema.Int.pipe(FieldMarking.hidden) })
    const tool = Tool.make("a", { description, success, handler: () => Effect.succeed(row) })
    expect(yield* callTool(tool)).toEqual({ name: "Tea" })
    expect(Object.keys(tool.outputSchema!.properties as object)).toEqual(["name"])
  })
)

class SoldOut extends Schema.TaggedError<SoldOut>()("SoldOut", { message: Schema.String }) {}

it.effect("declared and kernel errors become ToolErrors, and any other is a defect", () =>
  Effect.gen(function* () {
    const failing = (error: SoldOut | NotFound | ToolError) =>
      callTool(Tool.make("a", { description, errors: [SoldOut], handler: () => Effect.fail(error) }))
    const errors = [new SoldOut({ message: "None left." }), new NotFound(), new ToolError({ message: "No." })]
    expect(yield* Effect.forEach(errors, (error) => Effect.flip(failing(error)))).toMatchObject([
      { _tag: "ToolError", code: "sold_out", message: "None left." },
      { _tag: "ToolError", code: "not_found" },
      { _tag: "ToolError", code: "tool_error", message: "No." }
    ])
    expect(Cause.hasDies(yield* Effect.flip(Effect.sandbox(failing(new Error("secret") as never))))).toBe(true)
  })
)

it.effect("a prefixed tool is declared and offered under its new name", () =>
  Effect.gen(function* () {
    const toolset = Toolset.prefixed("my_", Toolset.make("t", [giving(7)]))
    const [tool] = yield* toolsOf(toolset)
    expect([toolset.definitions[0]!.name, tool!.name, yield* callTool(tool!)]).toEqual(["my_give", "my_give", 7])
  })
)
