import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Option, Schema } from "effect"
import {
  CallContext,
  Conflict,
  Permission,
  Presenter,
  Principal,
  SelectorSpec,
  ServiceSpec,
  ServiceValidationError,
  specInputSchema,
  Transactor,
  Unrestricted
} from "effect-spec-agents"
import { ada, bob, call, defectOf, description, findOrder, hosted, Id, outcome, refused, taking } from "./fixtures.ts"

describe("the order of dispatch", () => {
  const order = [
    "bind",
    "operation",
    "begin",
    "lookup",
    "row",
    "validate",
    "precondition",
    "gate",
    "service",
    "refetch",
    "present",
    "beforeCommit"
  ]

  const trace = Effect.fnUntraced(function* (failing?: string, raw: unknown = { id: 1 }) {
    const steps: Array<string> = []
    const step = <A>(name: string, value: A) =>
      Effect.suspend(() => (steps.push(name), name === failing ? Effect.fail(new Conflict()) : Effect.succeed(value)))
    const spec = ServiceSpec<unknown>()("a", {
      description,
      reads: { id: Schema.Int, by: Schema.Int },
      serverArguments: { bound: { by: () => steps.push("bind") } },
      presenter: Presenter.make(Id, (row: { id: number }) => step("present", row))
    })
      .instance((args) => step("lookup", args))
      .permissions(
        Permission.allOf(
          Permission.row(() => step("row", true)),
          Permission.make(() => step("operation", true))
        )
      )
      .precondition({ code: "c", reason: "r", holds: () => step("precondition", true) })
      .validate(() => step("validate", undefined))
      .service(
        () => step("service", 1),
        (id) => step("refetch", { id })
      )
    const transactor = Layer.succeed(Transactor, {
      transact: (effect) =>
        Effect.andThen(Effect.orDie(step("begin", 0)), effect).pipe(
          Effect.onExit((exit) => Effect.sync(() => steps.push(exit._tag === "Success" ? "commit" : "rollback")))
        )
    })
    yield* hosted(spec, raw, {
      gate: () => Effect.orDie(step("gate", true)),
      beforeCommit: (output) => Effect.orDie(step("beforeCommit", output))
    }).pipe(Effect.provide([Layer.provide(spec.layer, transactor), Principal.layer(ada)]), Effect.exit)
    return steps
  })

  it.effect("every stage runs once, in order, and the commit comes last", () =>
    Effect.map(trace(), (steps) => expect(steps).toEqual([...order, "commit"]))
  )

  it.effect("wrong arguments reach no check", () =>
    Effect.map(trace(undefined, { id: "x" }), (steps) => expect(steps).toEqual(["bind"]))
  )

  it.effect("a refused operation opens no transaction", () =>
    Effect.map(trace("operation"), (steps) => expect(steps).toEqual(["bind", "operation"]))
  )

  it.effect.each(order.slice(3))("a failure in %s stops there and rolls back", (stage) =>
    Effect.map(trace(stage), (steps) =>
      expect(steps).toEqual([...order.slice(0, order.indexOf(stage) + 1), "rollback"])
    )
  )
})

describe("lookups", () => {
  const finding = (found: unknown) =>
    SelectorSpec<unknown>()("a", { kind: "one", description, presenter: Id })
      .selector(() => found as typeof Id.Type)
      .permissions(Unrestricted)

  it.effect("undefined, null and None are NotFound, bare or in an Effect", () =>
    Effect.gen(function* () {
      for (const nothing of [undefined, null, Option.none(), Effect.succeedNone, Effect.succeed(null)]) {
        expect(yield* outcome(finding(nothing))).toBe("not_found")
      }
      for (const row of [{ id: 1 }, Option.some({ id: 1 }), Effect.succeedSome({ id: 1 })]) {
        expect(yield* call(finding(row))).toEqual({ id: 1 })
      }
    })
  )

  it.effect("a Promise of nothing is not taken for a row", () =>
    Effect.gen(function* () {
      const spec = ServiceSpec<unknown>()("a", { description })
        .instance(async () => undefined)
        .permissions(Unrestricted)
        .service(() => Effect.void)
      expect(yield* Effect.flip(call(spec))).toMatchObject({ _tag: "NotFound" })
    })
  )

  it.effect("the output selector fetches what is presented", () =>
    Effect.gen(function* () {
      const spec = ServiceSpec<unknown>()("a", {
        description,
        reads: Id.fields,
        presenter: Schema.Struct({ total: Schema.Int })
      })
        .permissions(Unrestricted)
        .service(({ args }) => Effect.succeed(args), findOrder)
      expect(yield* call(spec, { id: 2 })).toEqual({ total: 500 })
      expect(yield* outcome(spec, { id: 9 })).toBe("not_found")
    })
  )
})

it.effect("the faults of all validators are reported together", () =>
  Effect.gen(function* () {
    const spec = ServiceSpec<unknown>()("a", { description })
      .permissions(Unrestricted)
      .validate(() => ServiceValidationError.at(["from"], "Too early."))
      .validate(() => undefined)
      .validate(() => ServiceValidationError.at(["until"], "Too late."))
      .service(() => Effect.void)
    expect((yield* refused(spec)).error.message).toBe("from: Too early.\nuntil: Too late.")
  })
)

describe("server arguments", () => {
  const Size = Schema.Int.pipe(Schema.withDecodingDefaultKey(Effect.succeed(10)))
  const reads = { note: Schema.optionalKey(Schema.String), tenant: Schema.String, size: Size }
  const spec = ServiceSpec<unknown>()("a", {
    description,
    reads,
    presenter: Schema.Struct(reads),
    serverArguments: { bound: { tenant: ({ principal }) => principal.tenantId }, withheld: ["size"] }
  })
    .permissions(Permission.SignedIn)
    .service(({ args }) => Effect.succeed(args))

  it.effect("a bound name is filled and a withheld one keeps its default, whatever was sent", () =>
    Effect.gen(function* () {
      for (const raw of [{}, { tenant: "other", size: 99 }, '{"tenant":["x"],"size":"big"}']) {
        expect(yield* call(spec, raw)).toEqual({ tenant: "acme", size: 10 })
      }
    })
  )

  it.effect("neither shows in the schema or in a hint", () =>
    Effect.gen(function* () {
      expect(specInputSchema(spec)).toEqual({
        type: "object",
        properties: { note: { type: "string" } },
        additionalProperties: false
      })
      expect((yield* refused(spec, { tenants: "x" })).error.message).toBe('tenants: Unknown key. Did you mean "note"?')
    })
  )

  it.effect("a missing bound value refuses the call, and the caller's never stands in", () =>
    Effect.gen(function* () {
      expect(yield* outcome(spec, { tenant: "acme" }, { as: bob })).toBe("not_permitted")
      expect(yield* outcome(spec, { tenant: "acme" }, { as: Principal.anonymous })).toBe("unauthenticated")
    })
  )

  it.effect("a mount adds its own, and cannot rebind the spec's", () =>
    Effect.gen(function* () {
      const serverArguments = { bound: { note: "mounted", tenant: "other" } }
      expect(yield* call(spec, { note: "mine" }, { serverArguments })).toEqual({
        note: "mounted",
        tenant: "acme",
        size: 10
      })
      expect(specInputSchema(spec, serverArguments).properties).toEqual({})
    })
  )

  it.effect("a bound value that does not fit is the server's defect, not the caller's fault", () =>
    Effect.gen(function* () {
      const calling = taking(Id.fields).args({}, { serverArguments: { bound: { id: "x" } } })
      expect(yield* defectOf(calling)).toContain("a bound value does not fit")
    })
  )
})

describe("services", () => {
  class Project extends Context.Service<Project, string>()("Project") {}
  class Region extends Context.Service<Region, string>()("Region") {}
  const presenter = Schema.Record(Schema.String, Schema.String)

  class Where extends SelectorSpec<Where>()("where", { kind: "one", description, presenter, seeds: [Project] })
    .selector(() => Effect.all({ project: Project, region: Region, who: Principal.useSync(({ id }) => id) }))
    .permissions(Permission.SignedIn) {}

  const builtAsBob = Layer.provide(Where.layer, [
    Layer.succeed(Region, "eu"),
    Layer.succeed(Project, "bob's"),
    Principal.layer(bob)
  ])

  it.effect("long-lived services are the Layer's, and the principal and seeds the call's", () =>
    Effect.gen(function* () {
      const perCall = [Layer.succeed(Region, "us"), Layer.succeed(Project, "ada's"), Principal.layer(ada)] as const
      const row = yield* Where.dispatch().pipe(Effect.provide(Layer.mergeAll(...perCall)), Effect.provide(builtAsBob))
      expect(row).toEqual({ project: "ada's", region: "eu", who: "ada" })
    })
  )

  it.effect("a principal or seed that was there when the Layer was built never stands in", () =>
    Effect.gen(function* () {
      const bare = Effect.provide(Where.dispatch(), builtAsBob) as Effect.Effect<unknown, unknown>
      expect(yield* Effect.flip(bare)).toMatchObject({ unauthenticated: true })
      expect(yield* defectOf(Effect.provide(bare, Principal.layer(ada)))).toContain("Project")
    })
  )

  class Inner extends SelectorSpec<Inner>()("inner", { kind: "one", description, presenter })
    .selector(() =>
      CallContext.useSync(({ action, transport, idempotencyKey }) => ({ action, transport, idempotencyKey }))
    )
    .permissions(Unrestricted) {}

  it.effect("a call is direct, under the spec's name and with a key of its own, unless its sender says otherwise", () =>
    Effect.gen(function* () {
      const [first, second] = [yield* call(Inner), yield* call(Inner)]
      expect(first).toMatchObject({ action: "inner", transport: "direct" })
      expect(first.idempotencyKey).not.toBe(second.idempotencyKey)
      const given = { action: "alias", transport: "mcp", idempotencyKey: "k" } as const
      expect(yield* call(Inner, {}, { call: given })).toEqual(given)
      expect(yield* Effect.provide(call(Inner), CallContext.layer({ transport: "cli" }))).toMatchObject({
        transport: "cli"
      })
    })
  )

  it.effect("a spec dispatched by another keeps the transport", () =>
    Effect.gen(function* () {
      const outer = SelectorSpec<unknown>()("outer", { kind: "one", description, presenter })
        .selector(() => Inner.dispatch())
        .permissions(Unrestricted)
      const row = yield* Effect.provide(call(outer, {}, { call: { transport: "agent" } }), Inner.layer)
      expect(row).toMatchObject({ action: "inner", transport: "agent" })
    })
  )

  it.effect("Effect code sends and gets values, where adapters send and get JSON", () =>
    Effect.gen(function* () {
      const reads = { at: Schema.Date, count: Schema.BigInt }
      class Echo extends ServiceSpec<Echo>()("echo", {
        description,
        reads,
        presenter: Schema.Struct(reads),
        atomic: false
      })
        .permissions(Unrestricted)
        .service(({ args }) => Effect.succeed(args)) {}
      const [value, json] = [
        { at: new Date(0), count: 2n ** 70n },
        { at: "1970-01-01T00:00:00.000Z", count: `${2n ** 70n}` }
      ]
      expect(yield* Effect.provide(Echo.dispatch(value), Echo.layer)).toEqual(value)
      expect(yield* call(Echo, json)).toEqual(json)
    })
  )
})
