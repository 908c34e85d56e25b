import type { JsonSchema } from "effect/JsonSchema"
import type * as Schema from "effect/Schema"
import { UnfitSchema } from "../schema/keywords.ts"
import { annotated, formatting, type Mark, markKey, markPrefix } from "../schema/marks.ts"

/** A marking of a Standard Schema. Its formatter takes the field's value, whose codec is not known yet. */
export type Marking =
  | Exclude<Mark, { readonly kind: "format" }>
  | { readonly kind: "format"; readonly formatter: (value: never) => string }

// A library copies metadata as JSON, which holds no function. So the metadata holds a key, and the marking stays here.
const markings = new Map<string, Marking>()

/** The metadata that stands for a marking. */
export const metadataOf = (marking: Marking): Readonly<Record<string, true>> => {
  const key = marking.kind === "format" || marking.kind === "visibleTo" ? markKey() : markPrefix + marking.kind
  if (!markings.has(key)) markings.set(key, marking)
  return { [key]: true }
}

const markingAt = (key: string): Marking => {
  const marking = markings.get(key)
  if (!marking) throw new UnfitSchema("a FieldMarking comes from another copy of this library; install only one.")
  return marking
}

/** The markings in one node of a library's JSON Schema. */
export const markingsOn = (node: JsonSchema): ReadonlyArray<Marking> =>
  Object.keys(node)
    .filter((key) => key.startsWith(markPrefix))
    .map(markingAt)

/** The markings anywhere in it, once for each place. */
export const markingsIn = (document: JsonSchema): ReadonlyArray<Marking> =>
  Object.values(document)
    .flatMap((part) => (typeof part === "object" && part !== null ? markingsIn(part as JsonSchema) : []))
    .concat(markingsOn(document))

export const withMarkings = (
  schema: Schema.Codec<unknown, unknown>,
  node: JsonSchema
): Schema.Codec<unknown, unknown> =>
  markingsOn(node).reduce(
    (marked, marking) => annotated(marked, marking.kind === "format" ? formatting(schema, marking.formatter) : marking),
    schema
  )
