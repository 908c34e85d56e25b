import { describe, expect, it } from "@effect/vitest"
import { Effect, Option, Schema } from "effect"
import { FieldMarking, Permission, specInputSchema, specOutputSchema, Unrestricted } from "effect-spec-agents"
import { RpcSpec, ToolSpec } from "effect-spec-agents/interop"
import { Tool } from "effect/ai"
import { Rpc, RpcMiddleware } from "effect/rpc"
import { bob, call, description, IsOwner, IsStaff, outcome, refused, staff } from "../../kernel/test/fixtures.ts"

class User extends Schema.Class<User>("User")({ id: Schema.Int, email: Schema.String.pipe(FieldMarking.hidden) }) {}
class Gone extends Schema.TaggedError<Gone>()("Gone", {}, { httpApiStatus: 410 }) {}
class Locked extends Schema.TaggedError<Locked>()("Locked", { message: Schema.String }) {}

const fromRpc = (rpc: Rpc.AnyWithProps, result?: unknown, options = {}) =>
  RpcSpec<unknown>()(rpc, { description, ...options })
    .permissions(Unrestricted)
    .handler((payload) => Effect.succeed(result === undefined ? payload : result))

const fromTool = (tool: Tool.Any, options = {}) =>
  ToolSpec<unknown>()(tool, options)
    .permissions(Unrestricted)
    .handler(() => Effect.succeed("done"))

describe("an Rpc as a spec", () => {
  const GetUser = Rpc.make("GetUser", {
    payload: { id: Schema.Int },
    success: User,
    error: Schema.Union([Gone, Schema.Union([Locked])])
  })
  const row = { id: 1, email: "a@example.com", passwordHash: "x" }
  const spec = RpcSpec<unknown>()(GetUser, { description })
    .permissions(Permission.make(({ principal }) => principal.id !== "bob"))
    .handler(({ id }) =>
      id === 1 ? Effect.succeed(row) : Effect.fail(id === 2 ? new Gone() : new Locked({ message: "Locked out." }))
    )

  it.effect("lets only its success schema leave, by audience", () =>
    Effect.gen(function* () {
      expect(yield* call(spec, { id: "1" })).toEqual({ id: 1, email: "a@example.com" })
      expect(yield* call(spec, { id: 1 }, { audience: "agent" })).toEqual({ id: 1 })
    })
  )

  it.effect("asks the permissions, and refuses unknown keys", () =>
    Effect.gen(function* () {
      expect(yield* outcome(spec, { id: 1 }, { as: bob })).toBe("not_permitted")
      expect(yield* outcome(spec, { id: 1, admin: true })).toBe("invalid_arguments")
    })
  )

  it.effect("declares each of its errors", () =>
    Effect.gen(function* () {
      expect(yield* refused(spec, { id: 2 })).toEqual({ status: 410, error: { code: "gone", message: "Gone." } })
      expect(yield* refused(spec, { id: 3 })).toEqual({
        status: 409,
        error: { code: "locked", message: "Locked out." }
      })
    })
  )

  it("is a destructive write unless told otherwise", () => {
    expect(spec.definition).toMatchObject({ name: "GetUser", kind: "service", destructive: true })
    expect(fromRpc(GetUser, row, { readOnly: true, name: "get_user" }).definition).toMatchObject({
      name: "get_user",
      kind: "one",
      destructive: false
    })
  })

  it.effect.each([
    ["a string", Schema.String, "hi", { value: "hi" }],
    ["an array", Schema.Array(Schema.Struct({ id: Schema.Int })), [row], { value: [{ id: 1 }] }],
    ["null", Schema.NullOr(User), null, { value: null }],
    ["an Option", Schema.OptionFromNullOr(Schema.Int), Option.none(), { value: null }],
    ["a Date", Schema.Date, new Date(0), { value: "1970-01-01T00:00:00.000Z" }],
    [
      "a union of objects",
      Schema.Union([Schema.Struct({ id: Schema.Int }), Schema.Struct({ no: Schema.Int })]),
      row,
      { id: 1 }
    ],
    ["Void", Schema.Void, row, {}]
  ] as const)("gives %s as an object", ([, success, result, json]) =>
    Effect.gen(function* () {
      for (const readOnly of [true, false]) {
        expect(yield* call(fromRpc(Rpc.make("get", { success }), result, { readOnly }))).toEqual(json)
      }
    })
  )

  it.effect("hands a class payload over as an instance", () =>
    Effect.gen(function* () {
      class Name extends Schema.Class<Name>("Name")({ first: Schema.String }) {
        get greeting() {
          return `Hello, ${this.first}.`
        }
      }
      const greet = RpcSpec<unknown>()(Rpc.make("greet", { payload: Name, success: Schema.String }), { description })
        .permissions(Unrestricted)
        .handler((name) => Effect.succeed(name.greeting))
      expect(yield* call(greet, { first: "Ada" })).toEqual({ value: "Hello, Ada." })
    })
  )

  it.effect("keeps a check on the payload as a whole, and asks it before the gate", () =>
    Effect.gen(function* () {
      const Range = Schema.Struct({ from: Schema.Int, to: Schema.Int }).check(
        Schema.makeFilter(({ from, to }) => from <= to || { path: ["to"], issue: "Must not be before from." })
      )
      class RangeClass extends Schema.Class<RangeClass>("RangeClass")(Range) {}
      const issues = [{ path: ["to"], code: "invalid_value", message: "Must not be before from." }]
      for (const payload of [Range, RangeClass]) {
        const rpc = Rpc.make("range", { payload, success: Range })
        const [write, read] = [fromRpc(rpc), fromRpc(rpc, undefined, { readOnly: true })]
        expect(yield* call(write, { from: 1, to: 2 })).toEqual({ from: 1, to: 2 })
        const gate = () => Effect.succeed(false)
        expect((yield* refused(write, { from: 2, to: 1 }, { gate })).error.issues).toEqual(issues)
        expect((yield* refused(read, { from: 2, to: 1 })).error.issues).toEqual(issues)
      }
    })
  )

  it.effect("takes server arguments and an approval like any spec", () =>
    Effect.gen(function* () {
      const Pay = Rpc.make("pay", { payload: { userId: Schema.String, amount: Schema.Int }, success: Schema.String })
      const pay = RpcSpec<unknown>()(Pay, {
        description,
        serverArguments: { bound: { userId: ({ principal }) => principal.id } }
      })
        .permissions(Permission.SignedIn)
        .approval({ by: IsStaff, when: ({ args }) => args.amount > 100 })
        .handler(({ userId }) => Effect.succeed(userId))
      expect(yield* call(pay, { userId: "bob", amount: 1 })).toEqual({ value: "ada" })
      expect(yield* outcome(pay, { amount: 101 })).toBe("approval_required")
      expect(yield* outcome(pay, { amount: 101 }, { as: staff })).toBe("ok")
    })
  )

  it("does not drop middleware unless told that it is replaced", () => {
    class Auth extends RpcMiddleware.Service<Auth>()("Auth") {}
    expect(() => fromRpc(GetUser.middleware(Auth))).toThrow(/GetUser: .*\(Auth\).*middleware: "replaced"/)
    expect(fromRpc(GetUser.middleware(Auth), row, { middleware: "replaced" }).definition.name).toBe("GetUser")
  })

  it.each([
    ["a stream", { success: User, stream: true }, /it streams.*kind "list"/],
    ["a bare payload", { payload: Schema.String }, /named arguments.*Schema\.Struct/],
    ["an open success", { success: Schema.Unknown }, /lets anything leave/],
    ["a string for an error", { error: Schema.String }, /Schema\.TaggedError/],
    ["a struct for an error", { error: Schema.Union([Gone, Schema.TaggedStruct("No", {})]) }, /Schema\.TaggedError/]
  ])("refuses %s with the cure", (_, options, cure) => {
    expect(() => fromRpc(Rpc.make("odd", options as {}))).toThrow(cure)
  })

  it("refuses a name that providers would, a row check and a misspelt option", () => {
    expect(() => fromRpc(GetUser.prefix("users."))).toThrow(/users\.GetUser.*name option/)
    expect(() => RpcSpec<unknown>()(GetUser, { description }).permissions(IsOwner as never)).toThrow(/Permission\.make/)
    expect(() => fromRpc(GetUser, row, { permissions: IsStaff })).toThrow(/call \.permissions\(\)/)
    expect(() => fromRpc(GetUser, row, { readOnly: true, destructive: true })).toThrow(/remove readOnly/)
  })

  it("refuses a second check from JavaScript, and does not drop it", () => {
    const { permissions } = RpcSpec<unknown>()(GetUser, { description })
    expect(() => Reflect.apply(permissions, undefined, [IsStaff, IsStaff])).toThrow(/GetUser.*Permission\.allOf/)
  })

  it("says what is missing when JavaScript extends an unfinished one", () => {
    const start = RpcSpec<unknown>()(GetUser, { description })
    for (const stage of [start, start.permissions(IsStaff)]) {
      expect(() => class extends (stage as unknown as typeof Object) {}).toThrow(/GetUser: it is not finished/)
    }
  })
})

describe("a Tool as a spec", () => {
  const Forecast = Tool.make("forecast", {
    description: "The weather.",
    parameters: Schema.Struct({ city: Schema.String.annotate({ description: "Where." }) }),
    success: Schema.String,
    failure: Gone
  })

  it.effect("keeps its description, parameters, success and failure", () =>
    Effect.gen(function* () {
      const spec = fromTool(Forecast)
      expect(spec.definition).toMatchObject({ name: "forecast", description: "The weather.", errors: [Gone] })
      expect(specInputSchema(spec).properties).toEqual({ city: { type: "string", description: "Where." } })
      expect(specOutputSchema(spec).properties).toEqual({ value: { type: "string" } })
      expect(yield* call(spec, { city: "Oslo" })).toEqual({ value: "done" })
    })
  )

  it.effect("may have no parameters", () =>
    Effect.map(call(fromTool(Tool.make("ping", { description }))), (output) => expect(output).toEqual({}))
  )

  it("keeps its annotations", () => {
    const mild = Forecast.annotate(Tool.Destructive, false).annotate(Tool.Idempotent, true).annotate(Tool.Title, "Sky")
    expect(fromTool(Forecast).definition).toMatchObject({ kind: "service", destructive: true, idempotent: false })
    expect(fromTool(mild).definition).toMatchObject({ destructive: false, idempotent: true, summary: "Sky" })
    expect(fromTool(Forecast.annotate(Tool.Readonly, true)).definition.kind).toBe("one")
  })

  it("still asks, if it ever needed approval", () => {
    const mild = Forecast.annotate(Tool.Readonly, true).annotate(Tool.Destructive, false)
    for (const needsApproval of [true, () => false]) {
      expect(fromTool(mild.setNeedsApproval(needsApproval)).definition.destructive).toBe(true)
    }
  })

  it.each([
    ["JSON Schema parameters", Tool.dynamic("odd", { description, parameters: { type: "object" } }), /Schema\.Struct/],
    ["a client's tool", Tool.make("odd", { description, execution: "client" }), /remove execution/],
    [
      "a provider's tool",
      Tool.providerDefined({ id: "a.b", customName: "odd", providerName: "b" })(undefined as never),
      /provider/
    ],
    ["toModelOutput", Tool.make("odd", { description, toModelOutput: () => [] }), /FieldMarking/],
    ["no description", Tool.make("odd"), /no description/]
  ])("refuses %s with the cure", (_, tool, cure) => {
    expect(() => fromTool(tool)).toThrow(cure)
  })
})
