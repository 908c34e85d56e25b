// Schemas are composed at random from what users write, and ajv judges the JSON Schemas that specs publish for them.
import { expect, it } from "@effect/vitest"
import { Ajv2020 } from "ajv/dist/2020.js"
import formats from "ajv-formats"
import { Arbitrary, Effect, type JsonSchema, Random, Schema } from "effect"
import { FieldMarking, specInputSchema, specOutputSchema } from "effect-spec-agents"
import { ada, IsStaff, outcome, presenting, staff, taking } from "./fixtures.ts"

const ajv = formats.default(new Ajv2020({ strictTuples: false, code: { optimize: false } }))
const { Int, String: Text, Struct } = Schema

const seeded = (seed: string) => {
  const random = Effect.runSync(Random.withSeed(Random.Random, seed))
  const pick = <A>(items: ReadonlyArray<A>): A => items[Math.floor(random.nextDoubleUnsafe() * items.length)]!
  return { pick, some: <A>(make: () => A) => Array.from({ length: pick([0, 1, 1, 2, 3]) }, make) }
}

type Plain = Schema.Codec<unknown, unknown>

const leaves: ReadonlyArray<Plain> = [
  Text,
  Text.check(Schema.isMinLength(8)),
  Text.check(Schema.isPattern(/^[A-Z]{3}$/)),
  Text.check(Schema.isUUID()),
  Schema.Trimmed,
  Schema.TemplateLiteral(["ord_", Text]),
  Schema.Number,
  Schema.Number.check(Schema.isBetween({ minimum: 0, maximum: 5, exclusiveMinimum: true })),
  Int,
  Int.check(Schema.isGreaterThan(0), Schema.isGreaterThan(4), Schema.isMultipleOf(5)),
  Schema.FiniteFromString,
  Schema.BigInt,
  Schema.BigDecimal,
  Schema.Boolean,
  Schema.Literals(["abc", "ABC", 5, true]),
  Schema.Date,
  Schema.DateTimeUtc,
  Struct({})
]

const recursive = (value: Plain): Plain => {
  const node: Plain = Struct({ value, next: Schema.optionalKey(Schema.suspend(() => node)) })
  return node
}

// On both sides of every bound and pattern above.
const scalars: ReadonlyArray<unknown> = [
  ["", " ", "abc", "ABC", "abcd", "1234567", "12345678", "😀😀😀😀", "😀".repeat(8), "true", "null", "[]", "ord_1"],
  ["5", "-0", "007", "1.50", "NaN", "Infinity", "9007199254740993", "123e4567-e89b-42d3-a456-426614174000"],
  ["2028-02-29T23:59:59.999999+05:30", "0001-01-01t00:00:00z", "2030-01-31 09:30:00-0800", "2030-02-30T00:00:00Z"],
  [0, -0, 1, 4, 5, 5.5, 10, -5, 1e-7, Number.MAX_SAFE_INTEGER, Number.MIN_SAFE_INTEGER, true, false, null]
].flat()

it.effect("what the input schema allows, dispatch accepts", () =>
  Effect.gen(function* () {
    const { pick, some } = seeded("input")
    const compose = (leaf: Plain, depth: number): Plain => {
      if (depth === 0) return leaf
      const [inner, other] = [compose(leaf, depth - 1), pick(leaves)]
      return pick<() => Plain>([
        () => Schema.NullOr(inner),
        () => Schema.Array(inner).check(Schema.isMaxLength(2)),
        () => Schema.Tuple([inner, Schema.optionalKey(other)]),
        () => Schema.Record(pick([Text, Int, Text.check(Schema.isMinLength(3))]), inner),
        () => Schema.Union([inner, other]),
        () => Schema.Union([other, inner]),
        () =>
          Schema.Union([Struct({ kind: Schema.Literal("a"), inner }), Struct({ kind: Schema.Literal("b"), other })]),
        () =>
          Struct({ inner: Schema.optional(inner), size: Int.pipe(Schema.withDecodingDefaultKey(Effect.succeed(1))) }),
        () => recursive(inner)
      ])()
    }

    // It follows only the outline of the published schema, and leaves the rest to ajv.
    const draw = (schema: JsonSchema.JsonSchema, root: JsonSchema.JsonSchema): unknown => {
      const {
        $ref,
        anyOf,
        type,
        enum: members,
        items,
        prefixItems = [],
        properties,
        required = [],
        additionalProperties
      } = schema as Outline
      const next = (part: unknown) => draw(part as JsonSchema.JsonSchema, root)
      if ($ref) return next((root.$defs as Record<string, unknown>)[$ref.split("/").at(-1)!])
      if (anyOf) return next(pick(anyOf))
      if (members) return pick(members)
      if (type === "array") return items ? some(() => next(items)) : prefixItems.slice(0, pick([1, 2])).map(next)
      if (type !== "object") return pick(allowedBy(schema))
      const named = Object.entries(properties!).filter(([key]) => required.includes(key) || pick([true, false]))
      const rest = additionalProperties
        ? some(() => [pick(["a", "abc", "123", "-1", "007", "constructor"]), additionalProperties])
        : []
      return Object.fromEntries([...named, ...rest].map(([key, part]) => [key, next(part)]))
    }

    for (const leaf of leaves) {
      for (const depth of [0, 1, 1, 2, 2, 3]) {
        const { spec } = taking({ v: compose(leaf, depth) })
        const schema = specInputSchema(spec)
        const allows = ajv.compile(schema)
        const drawn =
          depth === 0 ? [...scalars, {}].map((v) => ({ v })) : Array.from({ length: 20 }, () => draw(schema, schema))
        const allowed = drawn.filter((raw) => allows(raw))
        expect(allowed.length).toBeGreaterThan(0)
        for (const raw of allowed) expect(yield* outcome(spec, raw), JSON.stringify({ raw, schema })).toBe("ok")
      }
    }
  })
)

interface Outline {
  readonly $ref?: string
  readonly type?: string
  readonly anyOf?: Array<unknown>
  readonly enum?: Array<unknown>
  readonly items?: unknown
  readonly prefixItems?: Array<unknown>
  readonly properties?: object
  readonly required?: Array<string>
  readonly additionalProperties?: unknown
}

const pools = new Map<string, ReadonlyArray<unknown>>()
const allowedBy = (schema: JsonSchema.JsonSchema): ReadonlyArray<unknown> => {
  const key = JSON.stringify(schema)
  if (!pools.has(key))
    pools.set(
      key,
      scalars.filter((value) => ajv.validate(schema, value))
    )
  return pools.get(key)!
}

/** A schema, and a way to make rows for it. */
type Rows = readonly [schema: Schema.Top, row: () => unknown]

// JSON has no NaN, and RFC 3339 no year past 9999.
const isWritable = (value: unknown) =>
  typeof value === "number"
    ? Number.isFinite(value)
    : typeof value === "bigint" || !/^"[+-]\d{6}-/.test(JSON.stringify(value))

it.effect("what dispatch returns the output schema allows, and no unnamed, hidden or limited field leaves", () =>
  Effect.gen(function* () {
    const { pick, some } = seeded("output")
    const samples = yield* Effect.forEach(leaves, (leaf) =>
      Effect.map(
        Arbitrary.sampleEffect(Arbitrary.filter(Arbitrary.schema(leaf), isWritable), { count: 20, seed: 1 }),
        (values): Rows => [leaf, () => pick(values)]
      )
    )
    const marked = ([schema, row]: Rows, fields = {}, values = {}): Rows => [
      Struct({
        ...fields,
        shown: schema,
        formatted: Int.pipe(FieldMarking.format(String)),
        a: FieldMarking.hidden(Text),
        b: Text.pipe(FieldMarking.visibleTo(IsStaff))
      }).check(Schema.isMinProperties(4)),
      () => ({ ...values, shown: row(), formatted: 1, a: "<hidden>", b: "<limited>", c: "<unnamed>" })
    ]
    const either = (a: Rows, b: Rows): Rows => [Schema.Union([a[0], b[0]]), () => pick([a, b])[1]()]
    const tagged = (kind: string, rows: Rows) => marked(rows, { kind: Schema.Literal(kind) }, { kind })
    const compose = (leaf: Rows, depth: number): Rows => {
      if (depth === 0) return marked(leaf)
      const [inner, other] = [compose(leaf, depth - 1), pick(samples)]
      const [schema, row] = inner
      return pick<() => Rows>([
        () => marked(inner),
        () => either(inner, [Schema.Null, () => null]),
        () => either(marked(other), inner),
        () => either(tagged("a", inner), tagged("b", other)),
        () => either([Schema.Array(Text), () => ["text"]], [Schema.Array(schema), () => some(row)]),
        () => [Schema.Tuple([other[0], schema]), () => [other[1](), row()]],
        () => [Schema.Record(Text, schema), () => ({ x: row(), y: row() })],
        () => [Struct({ maybe: Schema.optional(schema) }), () => ({ maybe: pick([row(), undefined]), c: "<unnamed>" })],
        () => [recursive(schema as Plain), () => ({ value: row(), next: { value: row(), c: "<unnamed>" } })]
      ])()
    }

    for (const leaf of samples) {
      for (const depth of [0, 1, 2, 3]) {
        const [presenter, row] = marked(compose(leaf, depth))
        const { spec, show } = presenting(presenter)
        for (const audience of ["client", "agent"] as const) {
          const schema = specOutputSchema(spec, audience)
          const allows = ajv.compile(schema)
          for (const as of [ada, staff, ada, staff, ada, staff]) {
            const text = JSON.stringify(yield* show(row(), { audience, as }))
            expect(allows(JSON.parse(text)), `${text} ${ajv.errorsText(allows.errors)}`).toBe(true)
            expect(
              ["<unnamed>", "<hidden>", "<limited>"].map((value) => text.includes(value)),
              text
            ).toEqual([false, audience === "client", as === staff])
          }
        }
      }
    }
  })
)
