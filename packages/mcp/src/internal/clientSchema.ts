import * as Arr from "effect/Array"
import type { JsonSchema } from "effect/JsonSchema"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"

// A provider refuses a whole request for one schema that it dislikes, which would cost the agent all of its tools.

/** An object at the root, with nothing beside it that providers refuse there. */
export interface RootSchema extends JsonSchema {
  readonly properties: Readonly<Record<string, unknown>>
  readonly required: ReadonlyArray<string>
}

const maxDepth = 32
const types = ["string", "number", "integer", "boolean", "array", "object", "null"]
const ofOne = ["items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else"]
const ofMany = ["allOf", "anyOf", "oneOf", "prefixItems"]
const ofNamed = ["properties", "patternProperties", "dependentSchemas"]
const dropped = ["$schema", "$id", "id", "$defs", "definitions", "additionalItems"]
const notAtRoot = ["$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const", "if", "then", "else"]

const objectOf = (value: unknown): JsonSchema => (Predicate.isObject(value) ? value : {})
const arrayOf = (value: unknown): ReadonlyArray<unknown> => (Array.isArray(value) ? value : [])
const without = (schema: JsonSchema, keys: ReadonlyArray<string>) =>
  Record.filter(schema, (_, key) => !keys.includes(key))

const resolve = (root: JsonSchema, ref: string): unknown =>
  /^#(\/|$)/.test(ref)
    ? decodeURIComponent(ref)
        .split("/")
        .slice(1)
        .map((token) => token.replaceAll("~1", "/").replaceAll("~0", "~"))
        .reduce<unknown>((node, key) => (Predicate.hasProperty(node, key) ? node[key] : undefined), root)
    : undefined

/** Whether a schema is defined as itself, with no property or item between, so that checking it would never end. */
const isCircular = (root: JsonSchema, start: unknown): boolean => {
  const reached = new Set([start])
  for (const node of reached) {
    const { $ref, allOf, anyOf, oneOf } = objectOf(node)
    const next = [Predicate.isString($ref) && resolve(root, $ref), ...[allOf, anyOf, oneOf].flatMap(arrayOf)]
    if (next.includes(start)) return true
    for (const other of next) reached.add(other)
  }
  return false
}

/** Rewrites one node's keywords from older drafts and OpenAPI. */
const modernize = (node: JsonSchema): JsonSchema => {
  const schema = without(node, dropped)
  if (Array.isArray(node.items)) [schema.prefixItems, schema.items] = [node.items, node.additionalItems ?? {}]
  for (const [flag, bound] of Object.entries({ exclusiveMinimum: "minimum", exclusiveMaximum: "maximum" })) {
    if (!Predicate.isBoolean(node[flag])) continue
    delete schema[flag]
    if (node[flag] && bound in node) schema[flag] = node[bound]
  }
  if (!Array.isArray(node.required)) delete schema.required
  const named = Arr.ensure(node.type)
  if (!named.every((type) => types.includes(type as string))) delete schema.type
  else if (node.nullable === true) schema.type = Arr.union(named, ["null"])
  if (named.includes("array")) schema.items ??= {}
  return schema
}

/** The same schema in draft 2020-12, as far as a provider can take it. It may allow more than the server does. */
export const fitSchema = (root: JsonSchema): RootSchema => {
  // References may point anywhere, and what they point at may move. Each target becomes a definition.
  const names = new Map<string, string>()
  const refer = (ref: string) => {
    const target = resolve(root, ref)
    if (!Predicate.isObject(target) || isCircular(root, target)) return {}
    if (!names.has(ref)) names.set(ref, `${ref.split("/").at(-1)!.replace(/\W/g, "")}_${names.size + 1}`)
    return { $ref: `#/$defs/${names.get(ref)}` }
  }

  const fit = (node: unknown, depth: number): unknown => {
    if (depth > maxDepth) throw new RangeError(`it nests deeper than ${maxDepth} levels`)
    if (Predicate.isBoolean(node)) return node
    const { $ref, ...schema } = modernize(objectOf(node))
    const inner = (child: unknown) => fit(child, depth + 1)
    return {
      ...(Predicate.isString($ref) && refer($ref)),
      ...Record.map(schema, (value, key) => {
        if (ofOne.includes(key)) return inner(value)
        if (ofMany.includes(key)) return arrayOf(value).map(inner)
        return ofNamed.includes(key) ? Record.map(objectOf(value), inner) : value
      })
    }
  }

  /** Gathers the properties of a root that is a reference, a union or an intersection. */
  const seen = new Map<unknown, Pick<RootSchema, "properties" | "required">>()
  const gather = (node: unknown): Pick<RootSchema, "properties" | "required"> => {
    if (seen.has(node)) return seen.get(node)!
    seen.set(node, { properties: {}, required: [] })
    const { $ref, allOf, anyOf, oneOf, properties, required } = objectOf(node)
    const own = { properties: objectOf(properties), required: arrayOf(required).filter(Predicate.isString) }
    const all = [own, ...[...(Predicate.isString($ref) ? [resolve(root, $ref)] : []), ...arrayOf(allOf)].map(gather)]
    const some = [...arrayOf(anyOf), ...arrayOf(oneOf)].map(gather)
    const choices = Arr.groupBy(
      [...all, ...some].flatMap((part) => Object.entries(part.properties)),
      ([key]) => key
    )
    const gathered = {
      properties: Record.map(choices, (entries) => {
        const schemas = Arr.dedupe(entries.map(([, schema]) => schema))
        return schemas.length === 1 ? schemas[0] : { anyOf: schemas }
      }),
      required: Arr.dedupe([
        ...all.flatMap((part) => part.required),
        ...(some[0]?.required.filter((key) => some.every((part) => part.required.includes(key))) ?? [])
      ])
    }
    seen.set(node, gathered)
    return gathered
  }

  const { properties, required } = gather(root)
  const known = required.filter((key) => Object.hasOwn(properties, key))
  const schema = fit({ ...without(root, notAtRoot), type: "object", properties, required: known }, 0) as RootSchema
  const $defs: Record<string, unknown> = {}
  // Fitting a definition may add more, which the loop then reaches.
  for (const [ref, name] of names) $defs[name] = fit(resolve(root, ref), 0)
  return names.size > 0 ? { ...schema, $defs } : schema
}
