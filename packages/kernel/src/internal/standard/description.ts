import * as Equal from "effect/Equal"
import type { JsonSchema } from "effect/JsonSchema"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Struct from "effect/Struct"
import type { Standard } from "../../AnySchema.ts"
import { type Direction, UnfitSchema } from "../schema/keywords.ts"
import { markingsIn } from "./metadata.ts"
import { libraryOptions, native } from "./vendors.ts"

const cures: Readonly<Record<string, string>> = {
  valibot: 'wrap it in toStandardJsonSchema from "@valibot/to-json-schema"',
  zod: 'import z from "zod" 4.2 or later, and not from "zod/mini" or "zod/v3"'
}

const documentOf = (schema: Standard, direction: Direction): JsonSchema => {
  const { vendor, jsonSchema } = schema["~standard"]
  if (!jsonSchema) {
    const cure = cures[vendor] ?? "use a library that implements Standard JSON Schema"
    throw new UnfitSchema(`this ${vendor} schema cannot describe itself; ${cure}.`)
  }
  try {
    return jsonSchema[direction]({ target: "draft-2020-12", libraryOptions: libraryOptions[vendor] })
  } catch (error) {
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

const hasStructure = (node: JsonSchema): boolean =>
  ["type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref", native].some((key) => key in node)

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

/** The library's JSON Schema of what it takes, or of what it gives. */
export const describe = (schema: Standard, direction: Direction): JsonSchema => {
  const document = compared(documentOf(schema, direction), documentOf(schema, direction), withoutComputedDefault)
  const opposite = documentOf(schema, direction === "input" ? "output" : "input")
  checkMarkings(document, opposite, direction)
  return direction === "input" ? document : compared(document, opposite, namingTransform)
}

/** Whether a schema of an object gives some other value in its place. */
export const transformsWhole = (schema: Standard): boolean => {
  const [taken, given] = [documentOf(schema, "input"), documentOf(schema, "output")]
  const names = ({ properties = {} }: JsonSchema) => Object.keys(properties as object).toSorted()
  return given[native] !== undefined || !Equal.equals(names(taken), names(given))
}
