import * as Equal from "effect/Equal"
import type { JsonSchema } from "effect/JsonSchema"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Struct from "effect/Struct"
import type { Standard } from "../../AnySchema.ts"
import { type Direction, UnfitSchema } from "../schema/keywords.ts"
import { markPrefix } from "../schema/marks.ts"
import { markingsIn } from "./metadata.ts"
import { hasStructure, isOldZod, libraryOptions, native } from "./vendors.ts"

const cures: Readonly<Record<string, string>> = {
  valibot: 'wrap it in toStandardJsonSchema from "@valibot/to-json-schema"',
  zod: 'import z from "zod" 4.3 or later, and not from "zod/mini" or "zod/v3"'
}

const documentOf = (schema: Standard, direction: Direction): JsonSchema => {
  const { vendor, jsonSchema } = schema["~standard"]
  if (!jsonSchema || isOldZod(schema)) {
    const cure = cures[vendor] ?? "use a library that implements Standard JSON Schema"
    throw new UnfitSchema(`this ${vendor} schema cannot describe itself; ${cure}.`)
  }
  try {
    return jsonSchema[direction]({ target: "draft-2020-12", libraryOptions: libraryOptions[vendor] })
  } catch (error) {
    if (error instanceof UnfitSchema) throw error
    throw new UnfitSchema(`${vendor} cannot describe this schema; change the part that it names. ${error}`)
  }
}

/** Changes each node of a document in the light of the node that another has in the same place. */
const compared = (
  node: JsonSchema,
  other: JsonSchema,
  change: (node: JsonSchema, other: JsonSchema) => JsonSchema
): JsonSchema => {
  const inner = (part: unknown, twin: unknown): unknown => {
    if (Array.isArray(part) && Array.isArray(twin)) return part.map((item, at) => inner(item, twin[at]))
    return Predicate.isObject(part) && Predicate.isObject(twin) ? compared(part, twin, change) : part
  }
  return Record.map(change(node, other), (part, key) => {
    if (/^(anyOf|oneOf|allOf|items|prefixItems|additionalProperties)$/.test(key)) return inner(part, other[key])
    if (key !== "properties" && key !== "$defs") return part
    return Record.map(part as JsonSchema, (named, name) => inner(named, (other[key] as JsonSchema | undefined)?.[name]))
  })
}

/** A library writes down a computed default as it was at that moment. A second description tells it from a constant. */
const withoutComputedDefault = (node: JsonSchema, again: JsonSchema): JsonSchema =>
  node[native] === "date" || !Equal.equals(node.default, again.default) ? Struct.omit(node, ["default"]) : node

/** ArkType describes the result of a transform as anything at all, which would let all of it leave. */
const namingTransform = (given: JsonSchema, taken: JsonSchema): JsonSchema =>
  hasStructure(taken) && !hasStructure(given) ? { ...given, [native]: "transform" } : given

const checkMarkings = (served: JsonSchema, other: JsonSchema, direction: Direction): void => {
  const [kept, all] = [markingsIn(served), markingsIn(other)]
  const count = (markings: typeof all, marking: unknown) => markings.filter((each) => each === marking).length
  const bearsOn = (kind: string) => (kind === "secret") === (direction === "input")
  if (all.some((marking) => bearsOn(marking.kind) && count(kept, marking) < count(all, marking))) {
    const where = direction === "input" ? "before" : "after"
    throw new UnfitSchema(`a FieldMarking is lost in a transform; put it ${where} the transform.`)
  }
}

/** The names of the fields that hold a marking, in ArkType's own account of a type or in a JSON Schema. */
const markedFields = (part: unknown): ReadonlyArray<string> => {
  if (typeof part !== "object" || part === null) return []
  const { key, value, properties = {} } = part as JsonSchema
  const fields = typeof key === "string" ? { [key]: value } : (properties as JsonSchema)
  const own = Object.keys(fields).filter((name) => JSON.stringify(fields[name])?.includes(markPrefix))
  return [...own, ...Object.values(part).flatMap(markedFields)]
}

/** ArkType leaves out the metadata of union members that it merges, such as those of a boolean. */
const checkMerged = (schema: Standard, documents: ReadonlyArray<JsonSchema>): void => {
  if (schema["~standard"].vendor !== "arktype" || !Predicate.hasProperty(schema, "json")) return
  const kept = markedFields(documents)
  const lost = markedFields(schema.json).findLast((name) => !kept.includes(name))
  if (lost) throw new UnfitSchema(`in "${lost}", a FieldMarking is lost in a union; put it on the whole union.`)
}

/** The library's JSON Schema of what it takes, or of what it gives. */
export const describe = (schema: Standard, direction: Direction): JsonSchema => {
  const document = compared(documentOf(schema, direction), documentOf(schema, direction), withoutComputedDefault)
  const opposite = documentOf(schema, direction === "input" ? "output" : "input")
  checkMarkings(document, opposite, direction)
  checkMerged(schema, [document, opposite])
  return direction === "input" ? document : compared(document, opposite, namingTransform)
}

/** Whether a schema of an object gives some other value in its place. */
export const transformsWhole = (schema: Standard): boolean => {
  const [taken, given] = [documentOf(schema, "input"), documentOf(schema, "output")]
  const names = ({ properties = {} }: JsonSchema) => Object.keys(properties as object).toSorted()
  return given[native] !== undefined || !Equal.equals(names(taken), names(given))
}
