import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"

// A generated id differs each time that a step is rehearsed, so later steps name it by its place: "$1.id".

type Path = ReadonlyArray<string | number>

const mapLeaves = (
  json: Schema.Json,
  map: (leaf: Schema.Json, path: Path) => Schema.Json,
  path: Path = []
): Schema.Json => {
  const at = (value: Schema.Json, key: string | number) => mapLeaves(value, map, [...path, key])
  if (Array.isArray(json)) return json.map(at)
  return Predicate.isObject(json) ? Record.map(json as Schema.JsonObject, at) : map(json, path)
}

const reference = (step: number, path: Path) => `$${[step, ...path].join(".")}`

/** The values in a step's result, by reference. */
export const valuesOf = (step: number, result: Schema.Json): ReadonlyMap<string, Schema.Json> => {
  const values = new Map<string, Schema.Json>()
  mapLeaves(result, (leaf, path) => (values.set(reference(step, path), leaf), leaf))
  return values
}

/** A step's result, with a reference in place of each value that another rehearsal did not repeat. */
export const withReferences = (step: number, result: Schema.Json, again: Schema.Json): Schema.Json => {
  const others = valuesOf(step, again)
  return mapLeaves(result, (leaf, path) => (others.get(reference(step, path)) === leaf ? leaf : reference(step, path)))
}

export const withValues = (args: Schema.Json, values: ReadonlyMap<string, Schema.Json>): Schema.Json =>
  mapLeaves(args, (leaf) => (typeof leaf === "string" && values.has(leaf) ? values.get(leaf)! : leaf))

/** The names of the fields that had another value in each of these rehearsals. */
export const generatedIn = ([first, ...others]: ReadonlyArray<Schema.Json>): ReadonlyArray<string> => {
  const [names, values] = [new Set<string>(), others.map((other) => valuesOf(0, other))]
  mapLeaves(first!, (leaf, path) => {
    const seen = new Set([leaf, ...values.map((other) => other.get(reference(0, path)))])
    if (seen.size > values.length) names.add(path.findLast(Predicate.isString)!)
    return leaf
  })
  return [...names]
}
