import * as QueryString from "node:querystring"
import { describe, expect, it } from "@effect/vitest"
import { BigDecimal, Effect, Schema } from "effect"
import { ArgumentLimits } from "effect-spec-agents"
import { outcome, taking } from "./fixtures.ts"

const { Int, String: Text } = Schema
const Status = Schema.Literals(["open", "shipped"])
const Point = Schema.Struct({ x: Int })
const Payment = Schema.Union([
  Schema.Struct({ kind: Schema.Literal("card"), last4: Text }),
  Schema.Struct({ kind: Schema.Literal("cash"), amount: Int })
])

describe("where the schema leaves one reading, it is taken", () => {
  it.effect.each<[string, unknown, Schema.Top, unknown]>([
    ["an integer", "5", Int, 5],
    ["an integer", " 5.0 ", Int, 5],
    ["a number", "-1.5e2", Schema.Number, -150],
    ["a nullable integer", "5", Schema.NullOr(Int), 5],
    ["a boolean", "true", Schema.Boolean, true],
    ["a boolean", "False", Schema.Boolean, false],
    ["a string", 42, Text, "42"],
    ["an array", '["1", 2]', Schema.Array(Int), [1, 2]],
    ["an object", '{"x":"1"}', Point, { x: 1 }],
    ["an enum", " SHIPPED ", Status, "shipped"],
    ["an enum of numbers", "2", Schema.Literals([1, 2]), 2],
    ["a tagged union", { kind: "Card", last4: 4242 }, Payment, { kind: "card", last4: "4242" }],
    ["a string or integer", "5", Schema.Union([Int, Text]), "5"],
    ["a UUID or integer", "5", Schema.Union([Text.check(Schema.isUUID()), Int]), 5],
    ["a number in either form", "1.50", Schema.Union([Schema.Finite, Schema.FiniteFromString]), 1.5],
    ["a date", "2030-01-31 09:30+02", Schema.Date, new Date("2030-01-31T07:30:00Z")],
    ["a date", "2030-01-31", Schema.Date, new Date("2030-01-31T00:00:00Z")],
    ["a bigint", " +9007199254740993.0", Schema.BigInt, 9007199254740993n],
    ["a bigint", 5, Schema.BigInt, 5n],
    ["a decimal", 19.99, Schema.BigDecimal, BigDecimal.make(1999n, 2)],
    ["a decimal", "0.10000000000000000001", Schema.BigDecimal, BigDecimal.make(10000000000000000001n, 20)],
    ["free text", '  {"A": "true"}\r\n😀 ', Text, '  {"A": "true"}\r\n😀 ']
  ])("%s from %j", ([, sent, schema, expected]) =>
    Effect.map(taking({ v: schema }).args({ v: sent }), (args) => expect(args).toEqual({ v: expected }))
  )

  it.effect("no arguments may be nothing, blank text or JSON text", () =>
    Effect.gen(function* () {
      for (const raw of [undefined, null, "", " ", "{}", "\uFEFF{}"]) expect(yield* taking({}).args(raw)).toEqual({})
    })
  )

  it.effect("null means absent on an optional field, and stays null on a nullable one", () =>
    Effect.gen(function* () {
      const { args } = taking({
        a: Schema.optionalKey(Int),
        b: Schema.optional(Int),
        c: Int.pipe(Schema.withDecodingDefaultKey(Effect.succeed(7))),
        d: Schema.optionalKey(Schema.NullOr(Int)),
        e: Schema.optional(Schema.NullOr(Int))
      })
      expect(yield* args({ a: null, b: null, c: null, d: null, e: null })).toStrictEqual({ c: 7, d: null, e: null })
      expect(yield* args({})).toStrictEqual({ c: 7 })
    })
  )
})

describe("refused, never rounded or guessed", () => {
  it.effect.each<[string, unknown, Schema.Top, string]>([
    ["an integer", "", Int, "Expected an integer."],
    ["an integer", 5.5, Int, "Expected an integer."],
    ["an integer", "0x10", Int, "Expected an integer."],
    ["an integer", true, Int, "Expected an integer."],
    ["an integer", null, Int, "Expected an integer."],
    ["an integer", 2 ** 53, Int, "Too large"],
    ["an integer", "9007199254740993", Int, "Too large"],
    ["a number", " ", Schema.Number, "Expected a number."],
    ["a number", "1,5", Schema.Number, "Expected a number."],
    ["a number", "Infinity", Schema.Number, "Expected a number."],
    ["a number", NaN, Schema.Number, "finite"],
    ["a number", "1e999", Schema.Number, "finite"],
    ["a number in a string", "", Schema.NumberFromString, "Expected a number."],
    ["a bigint", "", Schema.BigInt, "Expected an integer."],
    ["a bigint", 2 ** 60, Schema.BigInt, "Too large"],
    ["a decimal", "", Schema.BigDecimal, "Expected a number."],
    ["a boolean", 1, Schema.Boolean, "Expected a boolean."],
    ["a string", 2 ** 60, Text, "put it in quotes"],
    ["a string", 1.5, Text, "Expected a string."],
    ["a string", "a\0b", Text, "NUL"],
    ["a string", "\ud83d", Text, "surrogate"],
    ["a record", { "a\0": 1 }, Schema.Record(Text, Int), "NUL"],
    ["any JSON", { a: ["\0"] }, Schema.Json, "NUL"],
    ["any JSON", { a: 2 ** 60 }, Schema.Unknown, "Too large"],
    ["an enum", "closed", Status, 'Expected one of "open", "shipped".'],
    ["an enum with two such members", "AB", Schema.Literals(["ab", "Ab"]), "Expected one of"],
    ["an array", "a,b", Schema.Array(Text), "Expected an array."],
    ["an array", "[1,", Schema.Array(Int), "not valid JSON"],
    ["an object", [], Point, "Expected an object."],
    ["a date", "2030-02-30T00:00:00Z", Schema.Date, "that exist"],
    ["a date", "5", Schema.Date, "that exist"],
    ["a date", "2030-01-31T09:30:00", Schema.DateTimeUtc, "no zone"]
  ])("%s from %j", ([, sent, schema, message]) =>
    Effect.map(taking({ v: schema }).issues({ v: sent }), (issues) =>
      expect(issues.map((issue) => issue.message)).toEqual([expect.stringContaining(message)])
    )
  )
})

describe("issues", () => {
  it.effect("an unknown key is refused at every depth, with the nearest known key", () =>
    Effect.gen(function* () {
      const { issues } = taking({
        orderId: Schema.optionalKey(Int),
        lines: Schema.Array(Payment),
        none: Schema.Struct({})
      })
      expect(yield* issues({ order_id: 1, lines: [{ kind: "cash", amount: 1, amuont: 1 }], none: { a: 1 } })).toEqual([
        { path: ["lines", 0, "amuont"], code: "unknown_key", message: 'Unknown key. Did you mean "amount"?' },
        { path: ["none", "a"], code: "unknown_key", message: "Unknown key. None is expected here." },
        { path: ["order_id"], code: "unknown_key", message: 'Unknown key. Did you mean "orderId"?' }
      ])
    })
  )

  it.effect("an object without a prototype, as a query string gives, is read like any other", () =>
    Effect.gen(function* () {
      const { issues } = taking({ a: Text, any: Schema.optionalKey(Schema.Unknown) })
      expect(yield* issues(QueryString.parse("a=1&b=2"))).toMatchObject([{ path: ["b"], code: "unknown_key" }])
      expect(yield* issues({ a: "", any: QueryString.parse("b=%00") })).toMatchObject([{ path: ["any", "b"] }])
    })
  )

  it.effect("__proto__ is no key, even of a record", () =>
    Effect.map(taking({ v: Schema.Record(Text, Point) }).issues('{"v":{"__proto__":{"x":1}}}'), (issues) =>
      expect(issues).toMatchObject([{ path: ["v", "__proto__"], code: "unknown_key" }])
    )
  )

  it.effect("every fault is reported at once, those of type and those of the schema's checks", () =>
    Effect.gen(function* () {
      const { issues } = taking({
        id: Int,
        name: Text.check(Schema.isMinLength(3)),
        points: Schema.Array(Point),
        address: Schema.NullOr(Schema.Struct({ status: Status, floor: Int })),
        payment: Payment
      })
      const found = yield* issues({
        name: "a",
        points: [{ x: 1 }, { x: "y" }],
        address: { status: "?", floor: "?" },
        payment: {}
      })
      expect(found.map(({ path, code }) => [path, code])).toEqual([
        [["id"], "missing"],
        [["points", 1, "x"], "invalid_type"],
        [["address", "status"], "invalid_value"],
        [["address", "floor"], "invalid_type"],
        [["payment", "kind"], "missing"],
        [["name"], "invalid_value"]
      ])
    })
  )
})

describe("limits", () => {
  const { spec, issues } = taking({ v: Schema.Unknown })
  const nested = (depth: number): unknown => (depth === 0 ? 1 : [nested(depth - 1)])
  const zeros = (length: number) => Array.from({ length }, () => 0)
  const room = 1024 * 1024 - '{"v":""}'.length

  it.effect.each<[string, unknown, unknown]>([
    ["too_large", "a".repeat(room), "a".repeat(room + 1)],
    ["too_large", "é".repeat(room / 2), "é".repeat(room / 2 + 1)],
    ["too_large", '"'.repeat(room / 2), '"'.repeat(room / 2 + 1)],
    ["too_deep", nested(31), nested(32)],
    ["too_many_items", zeros(1000), zeros(1001)]
  ])("%s starts exactly past the stated limit, for values and JSON text (%#)", ([code, fits, past]) =>
    Effect.gen(function* () {
      for (const form of [(raw: unknown) => raw, JSON.stringify]) {
        expect(yield* outcome(spec, form({ v: fits }))).toBe("ok")
        expect(yield* issues(form({ v: past }))).toMatchObject([{ code }])
      }
    })
  )

  it.effect("a cycle and very deep JSON text are refused without exhausting the stack", () =>
    Effect.gen(function* () {
      const cycle: Record<string, unknown> = {}
      cycle.v = cycle
      for (const raw of [cycle, `{"v":${"[".repeat(100_000)}${"]".repeat(100_000)}}`]) {
        expect(yield* issues(raw)).toMatchObject([{ code: "too_deep" }])
      }
    })
  )

  it.effect("at most 50 issues are reported, and every limit can be set", () =>
    Effect.gen(function* () {
      const wrong = taking({ v: Schema.Array(Point) }).issues({ v: zeros(80) })
      const tooSmall = taking({ v: Schema.Array(Int.check(Schema.isGreaterThan(0))) }).issues({ v: zeros(80) })
      expect([(yield* wrong).length, (yield* tooSmall).length]).toEqual([50, 50])
      expect(yield* Effect.provide(wrong, ArgumentLimits.layer({ maxIssues: 2 }))).toHaveLength(2)
      for (const limits of [{ maxBytes: 10 }, { maxDepth: 1 }, { maxItems: 2 }]) {
        expect(yield* Effect.provide(outcome(spec, { v: zeros(3) }), ArgumentLimits.layer(limits))).toBe(
          "invalid_arguments"
        )
      }
    })
  )

  it.effect.each([
    ["\u0001".repeat(40)],
    ["€😀é\n"],
    [-1.2345678901234567e-6],
    [{ "\u0002\u0003": [null, false] }],
    [[[1], 2]]
  ])("the limit on bytes holds to the byte, however a value is written in JSON (%#)", ([v]) =>
    Effect.gen(function* () {
      const bytes = Buffer.byteLength(JSON.stringify({ v }))
      const { args, issues } = taking({ v: Schema.Json })
      const within = (maxBytes: number) => Effect.provide(ArgumentLimits.layer({ maxBytes }))
      expect(yield* args({ v }).pipe(within(bytes))).toEqual({ v })
      expect(yield* issues({ v }).pipe(within(bytes - 1))).toMatchObject([{ code: "too_large" }])
    })
  )
})

it.effect("free text in a union with a Date is never turned into a date", () =>
  Effect.gen(function* () {
    const { args, issues } = taking({ when: Schema.Union([Schema.Date, Schema.String]) })
    expect(yield* args({ when: "soon" })).toEqual({ when: "soon" })
    expect(yield* args({ when: "2030-01-31" })).toEqual({ when: new Date("2030-01-31") })
    expect(yield* issues({ when: "room 5" })).toMatchObject([{ path: ["when"], code: "ambiguous" }])
  })
)
