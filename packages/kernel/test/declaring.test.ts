import { describe, expect, it } from "@effect/vitest"
import { Context, Data, Effect, Layer, Schema } from "effect"
import {
  DeclarationError,
  Paging,
  Permission,
  Presenter,
  Principal,
  SelectorSpec,
  ServiceSpec,
  SpecRegistry,
  Unrestricted
} from "effect-spec-agents"
import { ada, call, description, findOrder, Id, IsOwner, IsStaff } from "./fixtures.ts"

class Project extends Context.Service<Project, string>()("Project") {}

// These take what JavaScript could pass.
const start = (options: object = {}, name = "the_spec") => ServiceSpec<unknown>()(name, { description, ...options })
const service = (options?: object, name?: string) =>
  start(options, name).permissions(Unrestricted).service(Effect.succeed)
const list = (options: object) =>
  SelectorSpec<unknown>()("the_spec", { kind: "list", description, presenter: Id, ...options })
    .selector(() => Paging.fromArray([]))
    .permissions(Unrestricted)
const untyped = (stage: object) => stage as (new () => object) & { service: (service: unknown) => unknown }

const { String: Text } = Schema

describe("a mistake fails when the spec is built, and names the spec and the cure", () => {
  it.each<[string, () => unknown, string]>([
    ["no permissions", () => untyped(start()).service(Effect.succeed), "call .permissions() with a check"],
    [
      "undefined for permissions",
      () =>
        start()
          .permissions(undefined as never)
          .service(Effect.succeed),
      "no permissions"
    ],
    ["a class that extends an unfinished service", () => class extends untyped(start()) {}, "then .service()"],
    [
      "a class that extends an unfinished selector",
      () =>
        class extends untyped(
          SelectorSpec<unknown>()("the_spec", { kind: "one", description, presenter: Id }).selector(() => null)
        ) {},
      "then .permissions()"
    ],
    ["a stage as an option", () => service({ approval: { by: IsStaff } }), "call .approval() after"],
    ["a misspelt stage as an option", () => service({ preconditions: [] }), "call .precondition() after"],
    ["a misspelt option", () => service({ serverArgument: {} }), 'the nearest is "serverArguments"'],
    ["a service's option on a selector", () => list({ bulk: true }), 'a selector has no option "bulk"'],
    ["no description", () => service({ description: "" }), "say what it does"],
    ["no kind", () => list({ kind: undefined }), 'set it to "one" or "list"'],
    ["a selector without a presenter", () => list({ presenter: undefined }), "give it a Schema"],
    ["a Struct for reads", () => service({ reads: Id }), "give its .fields"],
    ["a read that is no Schema", () => service({ reads: { id: "string" } }), "an object of Schemas"],
    ["an error without a Schema", () => service({ errors: [Data.TaggedError("E")] }), "Schema.TaggedError"],
    ["a read named page", () => list({ reads: { page: Text } }), '"page" is reserved on a list; rename the read'],
    ["a filter named limit", () => list({ filters: { limit: Text } }), '"limit" is reserved'],
    ["a shape named ordering", () => list({ shapes: { ordering: Text } }), "rename the shape"],
    ["a read that is a shape", () => service({ reads: { a: Text }, shapes: { a: Text } }), "a read and a shape"],
    ["a read that is a filter", () => list({ reads: { a: Text }, filters: { a: Text } }), "a read and a filter"],
    [
      "an undeclared bound name",
      () => service({ serverArguments: { bound: { a: () => 1 } } }),
      "declare it or drop it"
    ],
    ["an undeclared withheld name", () => service({ serverArguments: { withheld: ["a"] } }), "declare it or drop it"],
    [
      "a withheld name without a default",
      () => service({ reads: { a: Text }, serverArguments: { withheld: ["a"] } }),
      "give it a default"
    ],
    ["a seed listed twice", () => service({ seeds: [Project, Project] }), "the seed Project has two sources"],
    ["the principal as a seed", () => service({ seeds: [Principal] }), "has two sources"],
    [
      "a row check with no lookup",
      () =>
        start()
          .permissions(IsOwner as never)
          .service(Effect.succeed),
      "add .instance()"
    ],
    [
      "an approver judged by the row",
      () =>
        start()
          .permissions(IsStaff)
          .approval({ by: IsOwner as never })
          .service(Effect.succeed),
      "the principal alone"
    ],
    [
      "two approvals",
      () => start().permissions(IsStaff).approval({ by: IsStaff }).approval({ by: IsStaff }),
      "combine"
    ],
    ["bulk outside a transaction", () => service({ bulk: true, atomic: false }), "remove atomic: false"],
    ["a default ordering by no sort name", () => list({ sorts: ["a"], defaultOrdering: ["-b"] }), "add that name"],
    ["a largest page of 0", () => list({ maxLimit: 0 }), "at least 1"],
    ["sorts on one row", () => list({ kind: "one", sorts: ["a"] }), "only a list has sorts"],
    ["an output that is no object", () => service({ presenter: Text }), "wrap it"],
    ["an argument with no JSON form", () => service({ reads: { a: Schema.instanceOf(WeakMap) } }), 'in "a"']
  ])("%s", (_, build, cure) => {
    expect(build).toThrow(DeclarationError)
    expect(build).toThrow(/^the_spec: /)
    expect(build).toThrow(cure)
  })

  it.each(["", "9lives", "two words", "a.b", "é", "a\n", "a".repeat(65)])("the name %j", (name) => {
    expect(() => service({}, name)).toThrow(`${JSON.stringify(name)}: a name has 1 to 64`)
  })
})

it("a name may start with an underscore, hold a hyphen and have 64 characters", () => {
  const name = "_a-".padEnd(64, "9")
  expect(service({}, name).definition.name).toBe(name)
})

it("a write is destructive and not idempotent unless it says so, and a read is the reverse", () => {
  expect(service().definition).toMatchObject({ kind: "service", destructive: true, idempotent: false })
  expect(service({ destructive: false, idempotent: true }).definition).toMatchObject({
    destructive: false,
    idempotent: true
  })
  expect(list({}).definition).toMatchObject({ kind: "list", destructive: false, idempotent: true })
})

it.effect("reads reach the lookup, the checks and the service, and shapes only the presenter", () =>
  Effect.gen(function* () {
    const seen: Record<string, unknown> = {}
    const spec = ServiceSpec<unknown>()("a", {
      description,
      reads: { id: Schema.Int },
      shapes: { currency: Text },
      presenter: Presenter.make(Id, (row: { id: number }, { shapes }) => ((seen.presenter = shapes), row))
    })
      .instance((args) => findOrder((seen.lookup = args)))
      .permissions(Permission.make(({ args }) => ((seen.check = args), true)))
      .service(({ args }) => Effect.succeed((seen.service = args)))
    yield* call(spec, { id: 1, currency: "EUR" })
    expect(seen).toEqual({ lookup: { id: 1 }, check: { id: 1 }, service: { id: 1 }, presenter: { currency: "EUR" } })
  })
)

describe("a registry", () => {
  const named = <const Name extends string>(name: Name, id: number, tags: Array<string> = []) =>
    SelectorSpec<Name>()(name, { kind: "one", description, presenter: Id, tags })
      .selector(() => ({ id }))
      .permissions(Permission.SignedIn)
  const [A, B, C] = [named("alpha", 1, ["x"]), named("beta", 2), named("gamma", 3, ["x"])]
  const names = ({ specs }: { specs: ReadonlyArray<{ definition: { name: string } }> }) =>
    specs.map(({ definition }) => definition.name)

  it("gives new registries from merge, subset and byTag, and stays as it was", () => {
    const first = SpecRegistry.make(A, B)
    const all = first.merge(SpecRegistry.make(B, C))
    expect(names(all)).toEqual(["alpha", "beta", "gamma"])
    expect(names(all.subset("beta"))).toEqual(["beta"])
    expect(names(all.byTag("x"))).toEqual(["alpha", "gamma"])
    expect(names(first)).toEqual(["alpha", "beta"])
    expect(Object.isFrozen(first.specs)).toBe(true)
    expect([all.get("beta"), all.get("constructor")]).toEqual([B, undefined])
  })

  it("refuses two specs of one name, an unknown name and an unfinished spec", () => {
    expect(() => SpecRegistry.make(A, named("alpha", 9))).toThrow("alpha: the registry has this name twice")
    expect(() => SpecRegistry.make(A).merge(SpecRegistry.make(named("alpha", 9)))).toThrow("this name twice")
    expect(() => SpecRegistry.make(A, B).subset("betta" as never)).toThrow("the nearest are beta")
    expect(() => SpecRegistry.make(start() as never)).toThrow("no finished spec")
  })

  it.effect("provides every spec, and two specs of one name never answer for each other", () =>
    Effect.gen(function* () {
      const Other = named("alpha", 9)
      const layer = Layer.mergeAll(SpecRegistry.make(A, B).layer, Other.layer, Principal.layer(ada))
      const rows = yield* Effect.provide(Effect.all([A.dispatch(), B.dispatch(), Other.dispatch()]), layer)
      expect(rows).toEqual([{ id: 1 }, { id: 2 }, { id: 9 }])
    })
  )
})

it("a second check or lookup is refused, never dropped", () => {
  const selector = SelectorSpec()("one", { description, kind: "one", presenter: Schema.Struct({}) }).selector(findOrder)
  expect(() => selector.permissions(IsOwner, IsStaff)).toThrow("one: it has two checks; join them")
  expect(() => start().permissions(IsStaff, IsOwner)).toThrow("two checks")
  expect(() => start().permissions(IsStaff).permissions(Unrestricted)).toThrow("two checks")
  expect(() => start().instance(findOrder).instance(findOrder)).toThrow("two lookups")
})
