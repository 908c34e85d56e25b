import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { specInputSchema, specOutputSchema } from "effect-spec-agents"
import { presenting, taking } from "./fixtures.ts"

const { Int, String: Text, Struct } = Schema

interface Tree {
  readonly children: ReadonlyArray<Tree>
}
const Tree: Schema.Codec<Tree> = Struct({ children: Schema.Array(Schema.suspend(() => Tree)) })

const closed = (properties: object, required = Object.keys(properties)) => ({
  type: "object",
  properties,
  ...(required.length > 0 && { required }),
  additionalProperties: false
})

const described = { description: "What it is." }

describe("what users write comes out as they mean it", () => {
  it.each<[string, Schema.Top, object]>([
    [
      "Number",
      Schema.Number.check(Schema.isBetween({ minimum: 0, maximum: 5 })).annotate(described),
      { type: "number", minimum: 0, maximum: 5, ...described }
    ],
    ["Int", Int, { type: "integer" }],
    ["Literals", Schema.Literals(["a", "b"]).annotate(described), { type: "string", enum: ["a", "b"], ...described }],
    ["Date", Schema.Date.annotate(described), { type: "string", format: "date-time", ...described }],
    ["DateTimeUtc", Schema.DateTimeUtc.annotate(described), { type: "string", format: "date-time", ...described }],
    ["a format", Text.annotate({ format: "email" }), { type: "string", format: "email" }],
    ["a named Struct", Struct({ a: Int }).annotate({ identifier: "Named" }), closed({ a: { type: "integer" } })]
  ])("%s, in input and output", (_, v, expected) => {
    expect(specInputSchema(taking({ v }).spec)).toEqual(closed({ v: expected }))
    expect(specOutputSchema(presenting(Struct({ v })).spec)).toEqual(closed({ v: expected }))
  })

  it.each<[string, Schema.Top, object]>([
    ["BigInt", Schema.BigInt.annotate(described), { type: "string", pattern: "^-?\\d+$", ...described }],
    [
      "a pattern without the u flag",
      Text.check(Schema.isPattern(/^[A-Z]{3}$/)),
      { type: "string", pattern: "^[A-Z]{3}$" }
    ],
    ["a minimum length", Text.check(Schema.isMinLength(8)), { type: "string", minLength: 8 }]
  ])("%s, in input", (_, v, expected) => {
    expect(specInputSchema(taking({ v }).spec)).toEqual(closed({ v: expected }))
  })

  it("a default", () => {
    const v = Int.pipe(Schema.withDecodingDefaultKey(Effect.succeed(3)))
    expect(specInputSchema(taking({ v }).spec)).toEqual(closed({ v: { type: "integer", default: 3 } }, []))
  })

  it("an empty Struct, a union and a recursive schema have an object at the root", () => {
    expect(specInputSchema(taking({}).spec)).toEqual(closed({}))
    expect(specOutputSchema(presenting(Struct({})).spec)).toEqual(closed({}))
    expect(specOutputSchema(presenting(Schema.Union([Struct({ a: Int }), Struct({ b: Int })])).spec)).toEqual({
      type: "object",
      anyOf: [closed({ a: { type: "integer" } }), closed({ b: { type: "integer" } })]
    })
    const tree = closed({ children: { type: "array", items: { $ref: "#/$defs/Nested1" } } })
    expect(specOutputSchema(presenting(Tree).spec)).toEqual({ ...tree, $defs: { Nested1: tree } })
  })
})

it("a pattern that JSON Schema cannot say is refused with the cure", () => {
  expect(() => taking({ code: Text.check(Schema.isPattern(/^abc$/i)) })).toThrow(
    /in "code".*\[A-Za-z\] in place of the i flag/
  )
})

it("each schema is computed once", () => {
  const { spec } = taking({ a: Schema.optionalKey(Int) })
  expect(specInputSchema(spec)).toBe(specInputSchema(spec))
  expect(specInputSchema(spec, { withheld: ["a"] })).toBe(specInputSchema(spec, { withheld: ["a"] }))
  expect(specOutputSchema(spec, "agent")).toBe(specOutputSchema(spec, "agent"))
})
