import type { JsonSchema, Type } from "effect/JsonSchema"
import * as Schema from "effect/Schema"
import type * as SchemaAST from "effect/SchemaAST"

/** An input schema may promise less than dispatch accepts, and an output schema may allow more than it returns. */
export type Direction = "input" | "output"

/** A schema that cannot be served. The message is the cure. */
export class UnfitSchema extends Error {}

const annotationKeys = ["title", "description", "format", "examples", "default", "deprecated", "contentMediaType"]
const isJson = Schema.is(Schema.Json)

export const annotationKeywords = (annotations: Readonly<Record<string, unknown>>): JsonSchema =>
  Object.fromEntries(annotationKeys.filter((key) => isJson(annotations[key])).map((key) => [key, annotations[key]]))

// Effect exports a pattern only if it has the `u` flag, which few people write.
export const patternOf = ({ source, flags }: { readonly source: string; readonly flags: string }): JsonSchema => {
  const cure = `the pattern /${source}/${flags} has no JSON Schema form; write it so that it works with the u flag alone`
  if (/[imsv]/.test(flags)) throw new UnfitSchema(`${cure}, such as [A-Za-z] in place of the i flag.`)
  try {
    new RegExp(source, "u")
  } catch {
    throw new UnfitSchema(`${cure}.`)
  }
  return { pattern: flags.includes("y") ? `^(?:${source})` : source }
}

const fragmentsOf = (check: SchemaAST.Check<unknown>, type: Type, direction: Direction): ReadonlyArray<JsonSchema> => {
  const { toJsonSchema, representation, arbitraryConstraint } = check.annotations ?? {}
  if (toJsonSchema === undefined || representation?.schemas) {
    return check._tag === "FilterGroup" ? check.checks.flatMap((inner) => fragmentsOf(inner, type, direction)) : []
  }
  if (direction === "input" && representation?.id === "effect/schema/isPattern") {
    return [patternOf(representation.payload as { source: string; flags: string })]
  }
  const fragment = [toJsonSchema({ type, schemas: [] })].flat()[0] as JsonSchema
  // Effect halves a minimum length, in case every character takes two UTF-16 units.
  const minLength = direction === "input" && type === "string" ? arbitraryConstraint?.minLength : undefined
  return [minLength ? { ...fragment, minLength } : fragment]
}

/** The keywords that say what these checks demand. Of two bounds the tighter one stands. */
export const checkKeywords = (
  checks: ReadonlyArray<SchemaAST.Check<unknown>>,
  type: Type,
  direction: Direction
): JsonSchema => {
  const keywords: JsonSchema = {}
  const allOf: Array<JsonSchema> = []
  for (const [key, value] of checks.flatMap((check) => fragmentsOf(check, type, direction)).flatMap(Object.entries)) {
    const earlier = keywords[key]
    if (value === Number.MAX_SAFE_INTEGER || value === Number.MIN_SAFE_INTEGER || value === earlier) continue
    if (earlier === undefined || (key === "type" && value === "integer")) keywords[key] = value
    else if (/^(min|exclusiveMin)/.test(key)) keywords[key] = Math.max(earlier as number, value)
    else if (/^(max|exclusiveMax)/.test(key)) keywords[key] = Math.min(earlier as number, value)
    else if (key !== "type") allOf.push({ type, [key]: value })
  }
  return allOf.length === 0 ? keywords : { ...keywords, allOf }
}
