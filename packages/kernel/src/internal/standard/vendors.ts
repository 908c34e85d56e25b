import type { JsonSchema } from "effect/JsonSchema"
import * as Predicate from "effect/Predicate"
import type { StandardSchemaV1 } from "effect/StandardSchema"
import type { Standard } from "../../AnySchema.ts"
import { UnfitSchema } from "../schema/keywords.ts"
import { markPrefix } from "../schema/marks.ts"

// The standard has no word for a type that JSON lacks, so each library is asked in its own way to name it.

/** The keyword that names such a type: `date`, `bigint`, `undefined`, `transform`, or one that cannot be served. */
export const native = "effect-spec-agents/native"

/** Whether a node says more than "any value". */
export const hasStructure = (node: JsonSchema): boolean =>
  ["type", "enum", "const", "anyOf", "oneOf", "allOf", "not", "$ref", native].some((key) => key in node)

const zodNatives = /^(date|bigint|undefined|transform|custom|map|set|symbol|function|file|nan|void|promise)$/
const valibotTransforms =
  /^(raw_)?transform$|^to_(bigint|boolean|date|number|string)$|^(parse|stringify)_|^(find|map|reduce)_item/

interface Typed {
  readonly type: string
}

interface Step extends Typed {
  readonly kind: string
  readonly pipe?: ReadonlyArray<Step>
}

const stepsOf = (step: Step): ReadonlyArray<Step> => step.pipe?.flatMap(stepsOf) ?? [step]

const partsOf = (root: object): ReadonlyArray<object> => {
  const parts = new Set([root])
  for (const part of parts)
    for (const inner of Object.values(part)) if (typeof inner === "object" && inner) parts.add(inner)
  return [...parts]
}

/** Valibot describes a pipe up to its first transform, or from its last schema, and never what lies between. */
const checkPipes = (schema: Typed): void => {
  const between = partsOf(schema).flatMap((part) => {
    const steps = "pipe" in part && Array.isArray(part.pipe) ? stepsOf(part as Step).slice(1) : []
    const first = steps.findIndex(({ kind, type }) => kind === "schema" || valibotTransforms.test(type))
    const last = steps.findLastIndex(({ kind }) => kind === "schema")
    return last < 0 ? [] : partsOf(steps.slice(first, last))
  })
  if (between.flatMap(Object.keys).some((key) => key.startsWith(markPrefix))) {
    throw new UnfitSchema('a FieldMarking is lost in the middle of a pipe; put "secret" first, and the others last.')
  }
}

/** What each library's JSON Schema converter is given, by vendor. */
export const libraryOptions: Readonly<Record<string, Record<string, unknown>>> = {
  zod: {
    unrepresentable: "any",
    override: ({ zodSchema, jsonSchema }: { zodSchema: { _zod: { def: Typed } }; jsonSchema: JsonSchema }) => {
      const { type } = zodSchema._zod.def
      if (zodNatives.test(type)) jsonSchema[native] = type
    }
  },
  valibot: {
    // A check that JSON Schema cannot state still runs.
    errorMode: "ignore",
    overrideSchema: (at: { valibotSchema: Typed; jsonSchema: JsonSchema; errors?: unknown }) => {
      checkPipes(at.valibotSchema)
      return at.errors && Object.keys(at.jsonSchema).length === 0 ? { [native]: at.valibotSchema.type } : undefined
    },
    overrideAction: (at: { valibotAction: Typed; jsonSchema: JsonSchema }) =>
      valibotTransforms.test(at.valibotAction.type) ? { ...at.jsonSchema, [native]: "transform" } : undefined
  },
  arktype: {
    fallback: ({ code, base, domain }: { code: string; base: JsonSchema; domain?: string }) =>
      /^(date|domain|proto|unit)$/.test(code) ? { ...base, [native]: domain ?? code } : base
  }
}

/** Before 4.3, zod drops a field's metadata at `.min()` or `.refine()`, and a marking would go with it. */
export const isOldZod = (schema: Standard): boolean => {
  const { version } = (schema as { readonly _zod?: { version: { major: number; minor: number } } })._zod ?? {}
  return version?.major === 4 && version.minor < 3
}

type Validated = StandardSchemaV1.Result<unknown>

interface Zod {
  readonly safeParseAsync: (value: unknown) => Promise<{ data?: unknown; error?: StandardSchemaV1.FailureResult }>
}

const isZod = (schema: Standard): schema is Standard & Zod =>
  schema["~standard"].vendor === "zod" && Predicate.hasProperty(schema, "safeParseAsync")

/**
 * Runs the library's own validation. Zod's standard entry starts an async refinement twice and abandons the first
 * Promise, whose rejection would end the process.
 */
export const validate = async (schema: Standard, value: unknown): Promise<Validated> => {
  if (!isZod(schema)) return schema["~standard"].validate(value)
  const { data, error } = await schema.safeParseAsync(value)
  return error ?? { value: data }
}
