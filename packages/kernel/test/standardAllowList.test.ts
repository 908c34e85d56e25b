import { expect, it } from "@effect/vitest"
import { toStandardJsonSchema } from "@valibot/to-json-schema"
import { type } from "arktype"
import { Effect, Random } from "effect"
import { FieldMarking, SelectorSpec, Unrestricted } from "effect-spec-agents"
import * as v from "valibot"
import { z } from "zod"
import { call, description } from "./fixtures.ts"

const hidden = FieldMarking.meta("hidden")

// Each library's loosest way to write the same few shapes.
const libraries = [
  {
    name: "zod",
    serve: (schema) => schema,
    text: z.string(),
    object: (inner) => z.looseObject({ inner, cost: z.int().meta(hidden) }),
    array: (inner) => z.array(inner),
    record: (inner) => z.record(z.string(), inner),
    tuple: (inner) => z.tuple([inner]),
    union: (inner) => z.union([z.int(), inner]),
    lazy: (inner) => z.lazy(() => inner)
  },
  {
    name: "Valibot",
    serve: toStandardJsonSchema,
    text: v.string(),
    object: (inner) => v.looseObject({ inner, cost: v.pipe(v.number(), v.metadata(hidden)) }),
    array: (inner) => v.array(inner),
    record: (inner) => v.record(v.string(), inner),
    tuple: (inner) => v.looseTuple([inner]),
    union: (inner) => v.union([v.number(), inner]),
    lazy: (inner) => v.lazy(() => inner)
  },
  {
    name: "ArkType",
    serve: (schema) => schema,
    text: type("string"),
    object: (inner) => type({ inner, cost: type("number").configure(hidden) }),
    array: (inner) => inner.array(),
    record: (inner) => type({ "[string]": inner }),
    tuple: (inner) => type([inner]),
    union: (inner) => inner.or("number"),
    lazy: (inner) => type(() => inner)
  }
]

const holders = {
  object: (inner, more) => ({ inner, ...more }),
  array: (inner) => [inner, inner],
  record: (inner) => ({ key: inner }),
  tuple: (inner) => [inner],
  union: (inner) => inner,
  lazy: (inner) => inner
}
const kinds = Object.keys(holders)

it.effect.each(libraries)("$name: however shapes nest, just the named fields leave", (library) =>
  Effect.gen(function* () {
    for (let round = 0; round < 40; round++) {
      const picks = yield* Effect.replicateEffect(Random.nextIntBetween(0, kinds.length - 1), 4)
      const nesting = ["object", ...picks.map((at) => kinds[at]), "object"]
      const rowWith = (more: object) => nesting.reduce((inner, kind) => holders[kind](inner, more), "text")
      const presenter = library.serve(nesting.reduce((inner, kind) => library[kind](inner), library.text))
      const spec = SelectorSpec()("give", { kind: "one", description, presenter })
        .selector(() => rowWith({ cost: 1, hash: "x" }))
        .permissions(Unrestricted)
      expect(yield* call(spec), nesting.join()).toEqual(rowWith({ cost: 1 }))
      expect(yield* call(spec, {}, { audience: "agent" }), nesting.join()).toEqual(rowWith({}))
    }
  }).pipe(Random.withSeed("allow-list"))
)
