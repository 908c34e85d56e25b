import { afterEach, expect, it, vi } from "@effect/vitest"
import { Effect, Random, Schema, SchemaGetter } from "effect"
import { ArgumentLimits, Arguments } from "effect-spec-agents"
import { cleanReadingOf } from "../src/internal/schema/cleanReading.ts"
import { exceededLimit } from "../src/internal/schema/measure.ts"
import { read, type Reading } from "../src/internal/schema/reading.ts"
import type { Shape } from "../src/internal/schema/shape.ts"
import { shapeOf } from "../src/internal/schema/shapeOf.ts"

const random = Effect.runSync(Random.withSeed(Random.Random, "clean"))
const chance = (odds: number) => random.nextDoubleUnsafe() < odds
const pick = <A>(items: ReadonlyArray<A>): A => items[Math.floor(random.nextDoubleUnsafe() * items.length)]!

type Plain = Schema.Codec<unknown, unknown>
const { Int, String: Text, Struct } = Schema
const defaults = ArgumentLimits.defaultValue()

const leaves: ReadonlyArray<Plain> = [
  Text,
  Int,
  Schema.Number,
  Schema.Boolean,
  Schema.Literals(["low", "\u0001", 5, true]),
  Schema.Date,
  Schema.BigInt,
  Schema.FiniteFromString,
  Schema.fromJsonString(Text),
  Schema.Unknown,
  Struct({})
]
const names = ["a", "key", "sent", "constructor", "0", '"]; throw 1 //', "\u2028é\n"]

const struct = (depth: number): Plain =>
  Struct(
    Object.fromEntries(
      [1, 2, 3].map(() => [
        pick(names),
        pick([(it: Plain) => it, Schema.optionalKey, Schema.optional])(compose(depth - 1))
      ])
    )
  ) as Plain

const compose = (depth: number): Plain =>
  depth === 0
    ? pick(leaves)
    : pick<() => Plain>([
        () => pick(leaves),
        () => struct(depth),
        () => Schema.Array(compose(depth - 1)),
        () => Schema.NullOr(compose(depth - 1)),
        () => Schema.Union([compose(depth - 1), pick(leaves)]),
        () => Schema.Record(Text, compose(depth - 1))
      ])()

const texts = ["", "5", " 5 ", "LOW", "\u0001\u0001\u0001", "😀", '"\\u0000"', "2030-01-31t09:30:00z"]
const numbers = [0, -0, 5, 5.5, -1.2345678901234567e-6, Number.MIN_SAFE_INTEGER]
const scalars = [...texts, ...numbers, "\0", "\ud83d", "{}", "[]", 2 ** 53, NaN, Infinity, 5n, true, null, undefined]
const strays = [...scalars, [], [undefined], {}, new Date(0), new Map(), Object.create({ a: "5" })]

/** A value that mostly fits. */
const draw = (shape: Shape): unknown => {
  if (chance(0.04)) return pick(strays)
  switch (shape.kind) {
    case "object": {
      const sent = [...shape.fields].filter(([, { optional }]) => !chance(optional ? 0.4 : 0.02))
      const value = Object.fromEntries(sent.toReversed().map(([name, field]) => [name, draw(field.shape)]))
      if (chance(0.06)) Object.defineProperty(value, pick(names), { value: pick(strays), enumerable: chance(0.5) })
      return value
    }
    case "array":
      return Array.from({ length: pick([0, 1, 2, 3]) }, () => draw(shape.rest!))
    case "union":
      return draw(pick(shape.members))
    case "enum":
      return pick(shape.values)
    default:
      return pick<unknown>({ string: texts, number: numbers, boolean: [true, false] }[shape.kind as string] ?? [null])
  }
}

afterEach(() => vi.unstubAllGlobals())

it("what the compiled reading takes, the general one takes too, within the limits and with the same result", () => {
  let [taken, passedOn] = [0, 0]
  for (let round = 0; round < 200; round++) {
    const declared = shapeOf("test", struct(3), "input") as Shape & { kind: "object" }
    const server = () => (chance(0.1) ? { server: pick(["bound", "withheld"] as const) } : {})
    const fields = new Map([...declared.fields].map(([name, field]) => [name, { ...field, ...server() }]))
    const shape = { ...declared, fields }
    const open = { ...declared, fields: new Map([...fields].filter(([, field]) => !("server" in field))) }
    const readClean = cleanReadingOf(shape)

    for (let index = 0; index < 40; index++) {
      const sent = draw(chance(0.9) ? open : declared)
      const bound = Object.fromEntries([...fields].map(([name, field]) => [name, draw(field.shape)]))
      const limits = {
        ...defaults,
        ...pick([{}, {}, { maxBytes: pick([8, 30, 90]) }, { maxDepth: 2 }, { maxItems: 2 }])
      }
      const clean = readClean(sent, limits, bound)
      if (clean === undefined) {
        passedOn++
        continue
      }
      taken++
      const reading: Reading = { limits, bound, isGuarded: false, path: [], issues: [], dropped: [], mended: 0 }
      const general = read(shape, sent, reading)
      expect([exceededLimit(sent, limits, []), reading.issues]).toEqual([undefined, []])
      expect(clean).toEqual(general)
      expect(JSON.stringify(clean)).toBe(JSON.stringify(general))
      // The count of bytes is never too low.
      expect(
        readClean(sent, { ...limits, maxBytes: Buffer.byteLength(JSON.stringify(sent)) - 2 }, bound)
      ).toBeUndefined()
    }
  }
  expect(Math.min(taken, passedOn)).toBeGreaterThan(1000)
})

it.effect("a stray key in an object that a transformation makes is refused", () =>
  Effect.gen(function* () {
    const Point = Struct({ x: Int })
    const FromText = Text.pipe(
      Schema.decodeTo(Point, {
        decode: SchemaGetter.transform((text) => ({ x: 1, [text]: 2 })),
        encode: SchemaGetter.transform(() => "x")
      })
    )
    const { decode } = Arguments.make("test", Struct({ at: Schema.Array(FromText) }))
    expect((yield* decode({ at: ["x"] })).value).toEqual({ at: [{ x: 2 }] })
    expect(yield* Effect.flip(decode({ at: ["y"] }))).toMatchObject({ issues: [{ path: ["at", 0, "y"] }] })
  })
)

it.effect("arguments are read where code from text is forbidden", () =>
  Effect.gen(function* () {
    const forbid = vi.fn(() => {
      throw new EvalError("Code generation from strings disallowed for this context")
    })
    vi.stubGlobal("Function", new Proxy(Function, { construct: forbid, apply: forbid }))
    const { decode } = Arguments.make("test", Struct({ id: Int }))
    expect((yield* decode({ id: 1 })).value).toEqual({ id: 1 })
    expect(yield* Effect.flip(decode({ id: 1, more: 2 }))).toMatchObject({ issues: [{ code: "unknown_key" }] })
    expect(forbid).toHaveBeenCalled()
  })
)
