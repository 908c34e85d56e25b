import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Schema } from "effect"
import {
  FieldMarking,
  Paging,
  Permission,
  present,
  Presenter,
  presentForAudience,
  Principal,
  SelectorSpec,
  ServiceSpec,
  specOutputSchema,
  Unrestricted
} from "effect-spec-agents"
import { call, defectOf, description, Id, IsOwner, IsStaff, orders, presenting, staff } from "./fixtures.ts"

const { Int, String: Text, Struct } = Schema
const { format, handle, hidden, label, visibleTo } = FieldMarking
const agent = { audience: "agent" } as const
const Cents = Int.pipe(format((cents) => `$${(cents / 100).toFixed(2)}`))

describe("a presenter", () => {
  it.effect("lets no unnamed field leave, at any depth", () =>
    Effect.gen(function* () {
      class Line extends Schema.Class<Line>("Line")({ id: Int }) {}
      const { show } = presenting(
        Struct({ lines: Schema.Array(Line), byName: Schema.Record(Text, Schema.NullOr(Id)), none: Struct({}) })
      )
      const row = { id: 1, secret: "s" }
      expect(yield* show({ ...row, lines: [row], byName: { a: row }, none: row })).toEqual({
        lines: [{ id: 1 }],
        byName: { a: { id: 1 } },
        none: {}
      })
    })
  )

  it.effect("is not needed on a service, whose result then stays inside", () =>
    Effect.map(
      call(ServiceSpec<unknown>()("a", { description }).permissions(Unrestricted).service(Effect.succeed)),
      (output) => expect(output).toEqual({})
    )
  )

  it.effect("leaves an undefined field out", () =>
    Effect.gen(function* () {
      const { show } = presenting(Struct({ a: Schema.optional(Int), b: Schema.optionalKey(Int) }))
      expect(yield* show({ a: undefined, b: undefined })).toStrictEqual({})
    })
  )

  it.effect("makes a defect of a row that does not fit, or that JSON cannot hold", () =>
    Effect.gen(function* () {
      expect(yield* defectOf(presenting(Id).show({ id: "1" }))).toContain("id")
      for (const v of [Schema.Number, Schema.NullOr(Schema.Number)]) {
        expect(yield* defectOf(presenting(Struct({ v })).show({ v: NaN }))).toContain("JSON cannot hold")
      }
    })
  )

  it.effect("maps a row with services, shapes and the call, in a spec or outside one", () =>
    Effect.gen(function* () {
      class Rate extends Context.Service<Rate, number>()("Rate") {}
      const presenter = Presenter.make(
        Struct({ text: Text, cost: Cents }),
        (total: number, { shapes, call }: Presenter.PresenterInput<{ unit: string }>) =>
          Rate.useSync((rate) => ({ text: `${total * rate} ${shapes.unit}, ${call.transport}`, cost: 5 }))
      )
      const spec = SelectorSpec<unknown>()("a", { kind: "one", description, shapes: { unit: Text }, presenter })
        .selector(() => 3)
        .permissions(Unrestricted)
      const shapes = { unit: "kg" }
      const all = Effect.all([
        call(spec, shapes),
        present(presenter, 3, shapes),
        presentForAudience(presenter, 3, "agent", shapes)
      ])
      const text = "6 kg, direct"
      expect(yield* Effect.provideService(all, Rate, 2)).toEqual([
        { text, cost: 5 },
        { text, cost: 5 },
        { text, cost: "$0.05" }
      ])
    })
  )

  it.effect("may take a whole page at once, and must then give a value for each row", () =>
    Effect.gen(function* () {
      const batches: Array<number> = []
      const listing = (dropped: number) =>
        SelectorSpec<unknown>()("a", {
          kind: "list",
          description,
          presenter: Presenter.batch(
            Id,
            (rows: ReadonlyArray<{ id: number }>) => (batches.push(rows.length), rows.slice(dropped))
          )
        })
          .selector(() => Paging.fromArray(orders))
          .permissions(Unrestricted)
      expect((yield* call(listing(0), { limit: 2 })).items).toEqual([{ id: 1 }, { id: 2 }])
      expect(batches).toEqual([2])
      expect(yield* defectOf(call(listing(1)))).toContain("2 values for 3 rows")
    })
  )
})

describe("markings", () => {
  const Item = Struct({
    id: handle(Int),
    name: label(Text),
    price: Cents,
    note: hidden(Text),
    cost: Int.pipe(visibleTo(IsStaff))
  })
  const item = { id: 1, name: "Tea", price: 250, note: "n", cost: 90 }
  const forAgent = { id: 1, name: "Tea", price: "$2.50" }

  it.effect.each<[string, Schema.Top, (item: object) => unknown]>([
    ["a field", Item, (item) => item],
    ["an array", Schema.Array(Item), (item) => [item]],
    ["a tuple", Schema.Tuple([Int, Item]), (item) => [1, item]],
    ["a record", Schema.Record(Text, Item), (item) => ({ a: item })],
    ["a union", Schema.Union([Text, Id.mapFields(() => ({ other: Int })), Item]), (item) => item],
    ["an optional, nullable field", Schema.optional(Schema.NullOr(Item)), (item) => item],
    ["a suspended schema", Schema.suspend(() => Item), (item) => item]
  ])("hold in %s, in the payload and its schema", ([, v, wrap]) =>
    Effect.gen(function* () {
      const { spec, show } = presenting(Struct({ v }))
      const row = { v: wrap(item) }
      expect(yield* show(row, agent)).toEqual({ v: wrap(forAgent) })
      expect(yield* show(row, { ...agent, as: staff })).toEqual({ v: wrap({ ...forAgent, cost: 90 }) })
      expect(yield* show(row)).toEqual({ v: wrap({ id: 1, name: "Tea", price: 250, note: "n" }) })
      expect(yield* show(row, { as: staff })).toEqual(row)
      expect(JSON.stringify(specOutputSchema(spec, "agent"))).not.toContain("note")
      expect(JSON.stringify(specOutputSchema(spec))).toContain("note")
    })
  )

  it("tell an agent which field is the handle and which the label", () => {
    const { spec } = presenting(Item)
    expect(spec.definition.output.marked).toEqual({ handle: ["id"], label: ["name"], untrusted: [] })
    expect(specOutputSchema(spec, "agent")).toEqual({
      type: "object",
      properties: {
        id: { type: "integer", description: "An id: pass it back unchanged." },
        name: { type: "string", description: "The name that people know this by." },
        price: { type: "string" },
        cost: { type: "integer" }
      },
      required: ["id", "name", "price"],
      additionalProperties: false
    })
  })

  it.effect("survive later checks, annotations, wrappers and renamed keys", () =>
    Effect.gen(function* () {
      const { show } = presenting(
        Struct({
          a: hidden(Text).check(Schema.isMinLength(1)).annotate({ description: "A." }),
          b: Schema.NullOr(hidden(Text)),
          c: label(hidden(Text)),
          d: hidden(Schema.Date),
          e: hidden(Text)
        }).pipe(Schema.encodeKeys({ e: "f" }))
      )
      expect(yield* show({ a: "a", b: "b", c: "c", d: new Date(0), e: "e" }, agent)).toEqual({})
    })
  )

  it.effect("of one member of a union leave the values of its other members alone", () =>
    Effect.gen(function* () {
      const v = Schema.Union([
        Struct({ a: Int, b: Cents }),
        Struct({ a: Text, b: Int }),
        Struct({ a: Schema.Boolean, b: hidden(Int) }),
        Schema.Array(Text),
        Schema.Array(Item)
      ])
      const rows = [{ a: 1, b: 1 }, { a: "x", b: 1 }, { a: true, b: 1 }, ["ab"], [item]]
      expect(yield* presenting(Struct({ all: Schema.Array(v) })).show({ all: rows }, agent)).toEqual({
        all: [{ a: 1, b: "$0.01" }, { a: "x", b: 1 }, { a: true }, ["ab"], [forAgent]]
      })
    })
  )

  it.effect("hide a field if any member that the value fits hides it", () =>
    Effect.gen(function* () {
      const { show } = presenting(Schema.Union([Struct({ a: Int, b: Int }), Struct({ a: Int, b: hidden(Int) })]))
      expect(yield* show({ a: 1, b: 2 }, agent)).toEqual({ a: 1 })
    })
  )

  it("keep a hidden field out of the schema's examples", () => {
    const { spec } = presenting(Item.annotate({ examples: [item] }))
    expect(JSON.stringify(specOutputSchema(spec, "agent"))).not.toContain("note")
  })

  it.effect("show a limited field to nobody who has not signed in", () =>
    Effect.gen(function* () {
      const { show } = presenting(Struct({ a: Int.pipe(visibleTo(Permission.noneOf(IsStaff))) }))
      expect([yield* show({ a: 1 }), yield* show({ a: 1 }, { as: Principal.anonymous })]).toEqual([{ a: 1 }, {}])
    })
  )

  it.each<[string, () => Schema.Top, string]>([
    ["on the whole output", () => hidden(Id), "put it on a field"],
    ["inside JSON text", () => Struct({ v: Schema.fromJsonString(Item) }), "lost in a transformation"],
    ["limited by a row check", () => Struct({ v: Int.pipe(visibleTo(IsOwner as never)) }), "Permission.make"],
    [
      "limited, in a required field",
      () => Struct({ v: Schema.NullOr(Int.pipe(visibleTo(IsStaff))) }),
      "visibleTo last"
    ],
    ["limited, under a formatter", () => Struct({ v: Item.pipe(format(JSON.stringify)) }), "one by one"]
  ])("are refused where they could not hold: %s", (_, schema, cure) => {
    expect(() => presenting(schema())).toThrow(cure)
  })
})
