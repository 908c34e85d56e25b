import { inspect } from "node:util"
import { describe, expect, it } from "@effect/vitest"
import { toStandardJsonSchema } from "@valibot/to-json-schema"
import { Ajv2020 } from "ajv/dist/2020.js"
import formats from "ajv-formats"
import { type } from "arktype"
import { Cause, Effect, Schema } from "effect"
import {
  type AnySpec,
  type Declaration,
  FieldMarking,
  Paging,
  present,
  Presenter,
  Principal,
  PromiseMount,
  SelectorSpec,
  ServiceSpec,
  specInputSchema,
  specOutputSchema,
  SpecRegistry,
  Transactor,
  Unrestricted
} from "effect-spec-agents"
import * as v from "valibot"
import { z } from "zod"
import * as mini from "zod/mini"
import { ada, call, description, IsStaff, type Options, refused, staff } from "./fixtures.ts"

type Reads = Declaration.Standard<unknown, object>

const ajv = formats.default(new Ajv2020({ strict: true, strictTuples: false }))
const valibot = toStandardJsonSchema
const [hidden, handle, secret] = [FieldMarking.meta("hidden"), FieldMarking.meta("handle"), FieldMarking.meta("secret")]

/** A service that keeps the arguments which it was given. */
const recording = (reads: Reads) => {
  const seen: Array<unknown> = []
  const spec = ServiceSpec()("take", { description, reads })
    .permissions(Unrestricted)
    .service(({ args }) => Effect.sync(() => seen.push(args)))
  return { spec, seen }
}

const argsOf = (reads: Reads, raw: unknown, options?: Options) => {
  const { spec, seen } = recording(reads)
  return Effect.map(call(spec, raw, options), () => seen[0])
}

const issuesOf = (spec: AnySpec, raw: unknown) => Effect.map(refused(spec, raw), ({ error }) => error.issues!)
const pathsOf = (spec: AnySpec, raw: unknown) =>
  Effect.map(issuesOf(spec, raw), (issues) => issues.map(({ path }) => path.join(".")).toSorted())

const giving = (presenter: Declaration.Standard, row: unknown) =>
  SelectorSpec()("give", { kind: "one", description, presenter })
    .selector(() => row)
    .permissions(Unrestricted)

/** What an approval of this call would hold. */
const approved = Effect.fnUntraced(function* (spec: AnySpec, raw: unknown, options?: Options) {
  const asked: Array<unknown> = []
  yield* call(spec, raw, { ...options, gate: (request) => Effect.map(request.arguments, (it) => asked.push(it) > 0) })
  return asked[0]
})

const isFree = async (name: string) => name !== "taken"

describe.each([
  {
    vendor: "zod",
    reads: z.looseObject({
      name: z.string().min(2).describe("Who.").refine(isFree, "Taken"),
      count: z.int().min(1).max(9).default(1),
      at: z.date(),
      size: z.enum(["small", "large"]).optional(),
      note: z.string().nullable().optional(),
      lines: z.array(z.looseObject({ sku: z.string().transform((sku) => `#${sku}`), big: z.bigint() }))
    }),
    password: z.object({ password: z.string().regex(/^\d+$/).meta(secret) }),
    presenter: z.looseObject({
      id: z.string().meta(handle),
      at: z.date(),
      lines: z.array(z.looseObject({ sku: z.string(), cost: z.number().meta(hidden).nullable() }))
    }),
    opaque: z.object({ user: z.object({ id: z.string() }).transform((user) => user) }),
    map: z.object({ tags: z.map(z.string(), z.string()) })
  },
  {
    vendor: "Valibot",
    reads: valibot(
      v.looseObjectAsync({
        name: v.pipeAsync(v.string(), v.minLength(2), v.description("Who."), v.checkAsync(isFree, "Taken")),
        count: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(9)), 1),
        at: v.date(),
        size: v.optional(v.picklist(["small", "large"])),
        note: v.nullish(v.string()),
        lines: v.array(
          v.looseObject({
            sku: v.pipe(
              v.string(),
              v.transform((sku) => `#${sku}`)
            ),
            big: v.bigint()
          })
        )
      }) as never
    ),
    password: valibot(v.object({ password: v.pipe(v.string(), v.regex(/^\d+$/), v.metadata(secret)) })),
    presenter: valibot(
      v.looseObject({
        id: v.pipe(v.string(), v.metadata(handle)),
        at: v.date(),
        lines: v.array(v.looseObject({ sku: v.string(), cost: v.nullable(v.pipe(v.number(), v.metadata(hidden))) }))
      })
    ),
    opaque: valibot(
      v.object({
        user: v.pipe(
          v.object({ id: v.string() }),
          v.transform((user) => user)
        )
      })
    ),
    map: valibot(v.object({ tags: v.map(v.string(), v.string()) }))
  },
  {
    vendor: "ArkType",
    reads: type({
      name: type("string >= 2")
        .narrow((name, at) => name !== "taken" || at.reject({ message: "Taken" }))
        .describe("Who."),
      count: "1 <= number.integer <= 9 = 1",
      at: "Date",
      "size?": "'small' | 'large'",
      "note?": "string | null",
      lines: type({ sku: type("string").pipe((sku) => `#${sku}`), big: "bigint" }).array()
    }),
    password: type({ password: type(/^\d+$/).configure(secret) }),
    presenter: type({
      id: type("string").configure(handle),
      at: "Date",
      lines: type({ sku: "string", cost: type("number | null").configure(hidden) }).array()
    }),
    opaque: type({ user: type({ id: "string" }).pipe((user) => user) }),
    map: type({ tags: "Map" })
  }
])("$vendor", ({ reads, password, presenter, opaque, map }) => {
  const at = "2030-01-31T09:30:00.000Z"
  const sent = { name: "Ada", at, lines: [{ sku: "a", big: "12345678901234567890" }] }
  const value = { name: "Ada", count: 1, at: new Date(at), lines: [{ sku: "#a", big: 12345678901234567890n }] }

  it("publishes a closed schema with the constraints, which a strict validator takes", () => {
    const schema = specInputSchema(recording(reads).spec)
    expect(schema).toMatchObject({
      additionalProperties: false,
      properties: {
        name: { type: "string", minLength: 2, description: "Who." },
        count: { type: "integer", minimum: 1, maximum: 9, default: 1 },
        at: { type: "string", format: "date-time" },
        size: { enum: expect.arrayContaining(["small", "large"]) },
        lines: { items: { additionalProperties: false } }
      }
    })
    expect(ajv.validate(schema, sent)).toBe(true)
  })

  it.effect("gives the service what the library made of the arguments, from JSON and from code", () =>
    Effect.gen(function* () {
      expect(yield* argsOf(reads, sent)).toEqual(value)
      expect(yield* argsOf(reads, { ...value, lines: [{ ...value.lines[0], sku: "a" }] })).toEqual(value)
    })
  )

  it.effect("reads arguments as models send them", () =>
    Effect.gen(function* () {
      const loose = { ...sent, count: "5", lines: JSON.stringify(sent.lines), note: null }
      expect(yield* argsOf(reads, { ...loose, size: " Large" })).toEqual({
        ...value,
        count: 5,
        size: "large",
        note: null
      })
      expect(yield* argsOf(reads, { ...sent, size: null, count: null })).toEqual(value)
    })
  )

  it.effect("reports faults of structure and of the library's checks at once, each once, with paths", () =>
    Effect.gen(function* () {
      const { spec, seen } = recording(reads)
      const faulty = { name: "A", count: 10, at, sise: "small", lines: [{ big: "1", more: 1 }, 7] }
      expect(yield* pathsOf(spec, faulty)).toEqual(["count", "lines.0.more", "lines.0.sku", "lines.1", "name", "sise"])
      expect(yield* issuesOf(spec, { ...sent, name: "taken" })).toEqual([
        { path: ["name"], code: "invalid_value", message: "Taken." }
      ])
      expect(yield* pathsOf(spec, { ...sent, name: "a\0b", at: "2030-02-30" })).toEqual(["at", "name"])
      expect(seen).toEqual([])
    })
  )

  it.effect("an approval holds the defaults, and running it again transforms nothing twice", () =>
    Effect.gen(function* () {
      const { spec, seen } = recording(reads)
      const stored = yield* approved(spec, sent)
      expect(stored).toEqual({ ...sent, count: 1 })
      expect(yield* approved(spec, stored)).toEqual(stored)
      expect(seen).toEqual([value, value])
    })
  )

  it.effect("a secret is masked, and no message of the library quotes it", () =>
    Effect.gen(function* () {
      const { spec } = recording(password)
      expect(spec.definition.mask({ password: "hunter2" })).toEqual({ password: "[secret]" })
      const error = yield* Effect.flip(call(spec, { password: "hunter2" }))
      expect(error).toMatchObject({ issues: [{ path: ["password"] }] })
      expect(inspect(error, { depth: 9 })).not.toContain("hunter2")
    })
  )

  it.effect("a loose presenter is an allow-list at every depth, and its markings hold", () =>
    Effect.gen(function* () {
      const spec = giving(presenter, {
        id: "o1",
        at: new Date(at),
        hash: "x",
        lines: [{ sku: "a", cost: 3, hash: "x" }]
      })
      const [client, agent] = [yield* call(spec), yield* call(spec, {}, { audience: "agent" })]
      expect(client).toEqual({ id: "o1", at, lines: [{ sku: "a", cost: 3 }] })
      expect(agent).toEqual({ id: "o1", at, lines: [{ sku: "a" }] })
      expect(ajv.validate(specOutputSchema(spec), client)).toBe(true)
      expect(ajv.validate(specOutputSchema(spec, "agent"), agent)).toBe(true)
      expect(JSON.stringify(specOutputSchema(spec, "agent"))).not.toMatch(/cost|FieldMarking/)
      expect(spec.definition.output.marked.handle).toEqual(["id"])
    })
  )

  it("refuses what it cannot serve, and names the spec, the field and the cure", () => {
    expect(() => giving(opaque, {})).toThrow(/give: in "user", what a transform gives is not known; pipe it/)
    expect(() => recording(map)).toThrow(/take: in "tags", the type ".*" has no JSON form; use objects/)
  })
})

describe("arguments", () => {
  it.effect("a computed default is not published, and an approval fixes its value", () =>
    Effect.gen(function* () {
      const { spec, seen } = recording(z.object({ default: z.uuid().default(() => crypto.randomUUID()) }))
      expect(specInputSchema(spec).properties).toEqual({
        default: { type: "string", format: "uuid", pattern: expect.any(String) }
      })
      const stored = yield* approved(spec, {})
      yield* call(spec, stored)
      yield* call(spec, {})
      expect(seen.slice(0, 2)).toEqual([stored, stored])
      expect(seen[2]).not.toEqual(stored)
    })
  )

  it.effect.each([
    ["its own checks refuse", z.email().default("")],
    [
      "is already transformed",
      z
        .string()
        .transform((text) => `${text}!`)
        .default("hi!")
    ]
  ] as const)("an approval leaves out a default that %s", ([, field]) =>
    Effect.gen(function* () {
      const { spec, seen } = recording(z.object({ field }))
      yield* call(spec, yield* approved(spec, {}))
      expect(seen[1]).toEqual(seen[0])
    })
  )

  it.effect("server arguments hold, and a withheld default that is computed never outdates an approval", () =>
    Effect.gen(function* () {
      const { spec, seen } = recording(z.object({ owner: z.string(), key: z.number().default(Math.random) }))
      const serverArguments = { bound: { owner: "ada" }, withheld: ["key"] }
      expect(yield* approved(spec, { owner: "bob", key: 7 }, { serverArguments })).toEqual({ owner: "ada" })
      expect(seen).toEqual([{ owner: "ada", key: expect.toSatisfy((key) => key < 1) }])
    })
  )

  it.effect("an async refinement runs once, and one that throws is a defect", () =>
    Effect.gen(function* () {
      let runs = 0
      const { spec } = recording(
        z.object({ id: z.string().refine(async () => Promise.reject(new Error(`down ${++runs}`))) })
      )
      const cause = yield* Effect.flip(Effect.sandbox(call(spec, { id: "a" })))
      expect([Cause.hasDies(cause), runs]).toEqual([true, 1])
    })
  )

  it.effect("unions, recursion, records, tuples and intersections are read at every depth", () =>
    Effect.gen(function* () {
      const Tree = z.object({
        n: z.int().positive(),
        get kids() {
          return z.array(Tree).optional()
        }
      })
      const reads = z.object({
        tree: Tree,
        pay: z.discriminatedUnion("by", [
          z.object({ by: z.literal("card"), at: z.date() }),
          z.object({ by: z.literal("cash") })
        ]),
        sizes: z.record(z.string().min(2), z.int()),
        pair: z.tuple([z.boolean(), z.int().optional()]),
        both: z.object({ a: z.int() }).and(z.object({ b: z.int() })),
        any: z.json()
      })
      const given = {
        tree: { n: "1", kids: [{ n: "2" }] },
        pay: { by: "CARD", at: "2030-01-31" },
        sizes: { xl: "4" },
        pair: ["true"],
        both: { a: "1", b: 2 },
        any: { a: ["5", 5, null] }
      }
      expect(yield* argsOf(reads, given)).toEqual({
        tree: { n: 1, kids: [{ n: 2 }] },
        pay: { by: "card", at: new Date("2030-01-31") },
        sizes: { xl: 4 },
        pair: [true],
        both: { a: 1, b: 2 },
        any: given.any
      })
      const faulty = { ...given, tree: { n: 1, kids: [{ n: 0, m: 1 }] }, pay: { by: "gold" }, sizes: { x: 1 } }
      expect(yield* pathsOf(recording(reads).spec, faulty)).toEqual([
        "pay.by",
        "sizes.x",
        "tree.kids.0.m",
        "tree.kids.0.n"
      ])
      expect(() => ajv.compile(specInputSchema(recording(reads).spec))).not.toThrow()
      expect(yield* argsOf(Tree, given.tree)).toEqual({ n: 1, kids: [{ n: 2 }] })
    })
  )

  it.effect("a union reads text as the member whose format it has, and never takes free text for a date", () =>
    Effect.gen(function* () {
      const reads = z.object({
        id: z.union([z.uuid(), z.int()]),
        when: z.union([z.date(), z.string()]),
        to: z.union([z.email(), z.date()])
      })
      expect(yield* argsOf(reads, { id: "5", when: "room 5", to: "2030-01-31" })).toEqual({
        id: 5,
        when: "room 5",
        to: new Date("2030-01-31")
      })
      expect(yield* pathsOf(recording(reads).spec, { id: "x", when: "a", to: "a@b.example" })).toContain("id")
    })
  )

  it("zod's own string formats give a schema that a strict validator takes", () => {
    const { email, url, uuid, cuid2, ulid, nanoid, emoji, ipv4, ipv6, cidrv6, base64, e164, jwt, hostname, iso } = z
    const all = [email, url, uuid, cuid2, ulid, nanoid, emoji, ipv4, ipv6, cidrv6, base64, e164, jwt, hostname]
    const more = [iso.date(), iso.time(), iso.datetime(), iso.duration(), z.string().startsWith("a-").endsWith(".")]
    const { spec } = recording(z.object({ all: z.tuple([z.string(), ...all.map((make) => make()), ...more]) }))
    expect(() => ajv.compile(specInputSchema(spec))).not.toThrow()
  })

  it.effect("each item of a bulk service is parsed by itself, and its issues carry its index", () =>
    Effect.gen(function* () {
      const spec = ServiceSpec()("span", {
        description,
        bulk: true,
        reads: z
          .object({ from: z.int(), to: z.int().default(5) })
          .refine(({ from, to }) => from < to, { path: ["to"] }),
        presenter: z.object({ to: z.int() })
      })
        .permissions(Unrestricted)
        .service(async ({ args }) => args)
      expect(yield* call(spec, { items: [{ from: 1 }, { from: 1, to: "2" }] })).toEqual({
        items: [{ to: 5 }, { to: 2 }]
      })
      expect(yield* pathsOf(spec, { items: [{ from: 1 }, { from: 7 }, "x"] })).toEqual(["items.1.to", "items.2"])
      expect(yield* pathsOf(spec, {})).toEqual(["items"])
    })
  )

  it.effect("a list's reads, filters and shapes may each come from another library", () =>
    Effect.gen(function* () {
      const spec = SelectorSpec()("list", {
        kind: "list",
        description,
        reads: { from: Schema.Int },
        filters: z.strictObject({ to: z.int().max(9).default(3) }),
        shapes: type({ unit: "string = 'kg'" }),
        presenter: Presenter.make(
          z.object({ text: z.string() }),
          (n: number, { shapes }: Presenter.PresenterInput<{ unit: string }>) => ({ text: `${n} ${shapes.unit}` })
        )
      })
        .selector(({ from, to }) => Paging.fromArray([from, to]))
        .permissions(Unrestricted)
      expect(yield* call(spec, { from: 1, limit: 1, page: 2 })).toMatchObject({ items: [{ text: "3 kg" }], page: 2 })
      expect(yield* pathsOf(spec, { from: 1, to: 10, page: 0 })).toEqual(["page", "to"])
    })
  )

  it.each<readonly [unknown, RegExp]>([
    [v.object({ id: v.string() }), /wrap it in toStandardJsonSchema/],
    [mini.object({ id: mini.string() }), /not from "zod\/mini"/],
    [{ id: z.string() }, /give one schema for them all, such as z\.object/],
    [z.object({ id: z.int() }).catchall(z.string()), /put the others in a record of their own/],
    [z.object({ pin: z.string() }).meta(secret), /has a FieldMarking as a whole/],
    [z.object({ id: z.string().regex(new RegExp("[\\w-.]")) }), /works with the u flag/],
    [{ "~standard": z.object({})["~standard"], _zod: { version: { major: 4, minor: 2 } } }, /4\.3 or later/],
    [z.string(), /reads must be an object of named fields/],
    [z.object({ id: z.string() }).transform(({ id }) => ({ key: id })), /transform its fields one by one/]
  ])("refuses arguments that cannot be served, with the cure (%#)", (reads, cure) => {
    expect(() => recording(reads as Reads)).toThrow(cure)
  })

  it("refuses a secret that is marked only after a transform, and a required filter", () => {
    const late = z.object({ pin: z.string().transform(Number).pipe(z.number().meta(secret)) })
    expect(() => recording(late)).toThrow("put it before the transform")
    const list = SelectorSpec()("list", {
      kind: "list",
      description,
      filters: z.object({ to: z.int() }),
      presenter: z.object({})
    })
    expect(() => list.selector(() => Paging.fromArray([])).permissions(Unrestricted)).toThrow('"to" is not')
  })
})

describe("output", () => {
  it("a transform runs once, and code gets the library's output type back", async () => {
    const presenter = z.object({
      at: z.date(),
      big: z.bigint(),
      total: z
        .number()
        .transform((cents) => cents / 100)
        .pipe(z.number()),
      currency: z.string().default("EUR")
    })
    const row = { at: new Date(0), big: 2n ** 60n, total: 250 }
    const Get = SelectorSpec<"get">()("get", { kind: "one", description, presenter })
      .selector(() => row)
      .permissions(Unrestricted)
    const mount = PromiseMount.make(SpecRegistry.make(Get), Transactor.layerNone)
    expect(await mount.dispatch(Get, {}, { principal: ada })).toEqual({ ...row, total: 2.5, currency: "EUR" })
    await mount.dispose()
    const shown = await Effect.runPromise(Effect.provide(present(presenter, row), Principal.layer(ada)))
    expect(shown).toMatchObject({ total: 2.5, big: "1152921504606846976" })
  })

  it.effect("a row that fails the library's checks is a defect", () =>
    Effect.gen(function* () {
      const cause = yield* Effect.flip(Effect.sandbox(call(giving(z.object({ n: z.int().max(1) }), { n: 2 }))))
      expect(Cause.hasDies(cause)).toBe(true)
      expect(Cause.pretty(cause)).toContain("give: the output does not fit its schema. n: Too big")
    })
  )

  it.effect("formatters and limited fields hold", () =>
    Effect.gen(function* () {
      const presenter = z.object({
        at: z.date().meta(FieldMarking.meta({ format: (at: Date) => `in ${at.getUTCFullYear()}` })),
        cost: z
          .number()
          .meta(FieldMarking.meta({ visibleTo: IsStaff }))
          .optional(),
        id: z.string().meta(hidden).optional().meta(handle)
      })
      const spec = giving(presenter, { at: new Date(0), cost: 3, id: "a" })
      expect(yield* call(spec, {}, { audience: "agent" })).toEqual({ at: "in 1970" })
      expect(yield* call(spec, {}, { audience: "agent", as: staff })).toEqual({ at: "in 1970", cost: 3 })
      expect(() => giving(presenter.required(), {})).toThrow(/in "cost".*make it optional/)
    })
  )

  it.effect("a union keeps the fields of the member that the library chose, and recursion stays closed", () =>
    Effect.gen(function* () {
      const Tree = z.looseObject({
        pick: z.union([z.object({ id: z.uuid() }), z.object({ id: z.string(), name: z.string() })]),
        cost: z.number().meta(hidden),
        get next() {
          return Tree.optional()
        }
      })
      const pick = { id: "a", name: "A" }
      const spec = giving(Tree, { pick, cost: 1, next: { pick, cost: 2, hash: "x" } })
      expect(yield* call(spec, {}, { audience: "agent" })).toEqual({ pick, next: { pick } })
    })
  )

  it.effect("a field of any value may be undefined, and a described catchall lets nothing more leave", () =>
    Effect.gen(function* () {
      const presenter = z.object({ data: z.unknown(), none: z.unknown() }).catchall(z.any().describe("More."))
      expect(yield* call(giving(presenter, { data: { a: 1 }, none: undefined, hash: "x" }))).toEqual({
        data: { a: 1 },
        none: null
      })
    })
  )

  it.effect("a marking on the items of one side of an intersection holds", () =>
    Effect.gen(function* () {
      const [marked, plain] = [z.object({ id: z.int(), cost: z.int().meta(hidden) }), z.object({ cost: z.int() })]
      const presenter = z.object({
        list: z.array(marked).and(z.array(plain)),
        byKey: z.record(z.string(), marked).and(z.record(z.string(), plain))
      })
      const row = { id: 1, cost: 2 }
      expect(yield* call(giving(presenter, { list: [row], byKey: { a: row } }), {}, { audience: "agent" })).toEqual({
        list: [{ id: 1 }],
        byKey: { a: { id: 1 } }
      })
    })
  )

  it.effect("a loose tuple lets nothing more in or out", () =>
    Effect.gen(function* () {
      const schema = valibot(v.object({ pair: v.looseTuple([v.string()]) }))
      expect(yield* call(giving(schema, { pair: ["a"] }))).toEqual({ pair: ["a"] })
      expect((yield* Effect.exit(call(giving(schema, { pair: ["a", { hash: "x" }] }))))._tag).toBe("Failure")
      expect(yield* pathsOf(recording(schema).spec, { pair: ["a", "b"] })).toHaveLength(1)
    })
  )

  it("refuses a marking in the middle of a Valibot pipe", () => {
    const cost = v.pipe(v.number(), v.transform(String), v.metadata(hidden), v.string())
    expect(() => giving(valibot(v.object({ cost })), {})).toThrow("in the middle of a pipe")
  })

  it("refuses a marking that would be lost, or that is misspelt", () => {
    expect(() => giving(type({ vip: type("boolean").configure(hidden).or("null") }), {})).toThrow("on the whole union")
    const lost = z.object({ cost: z.number().meta(hidden).transform(String).pipe(z.string()) })
    expect(() => giving(lost, {})).toThrow("put it after the transform")
    expect(() => FieldMarking.meta("hiden" as never)).toThrow('give it one of "hidden"')
  })
})
