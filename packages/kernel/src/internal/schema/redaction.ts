import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import type { FieldCheck } from "./marks.ts"
import { alternatives, fieldMarks, type Shape, shapesAt } from "./shape.ts"

/** An output that was presented for one principal, divided for another. */
export interface Redaction {
  readonly shown: Schema.Json
  /** The values that were taken out. */
  readonly withheld: ReadonlyArray<Schema.Json>
}

/**
 * Keeps of a stored output what the schema now names and these checks allow. Unlike a projection, it does not count on
 * the value to fit: an earlier version of the schema may have made it.
 */
export const redact = (root: Shape, output: Schema.Json, passed: ReadonlyArray<FieldCheck>): Redaction => {
  const withheld: Array<Schema.Json> = []

  const isAllowed = (shapes: ReadonlyArray<Shape>, value: Schema.Json) => {
    const marks = shapes.flatMap(fieldMarks)
    if (marks.some((mark) => mark.kind === "hidden" || (mark.kind === "visibleTo" && !passed.includes(mark.check))))
      return false
    // Text in place of a row may spell out any of its fields.
    const holdsRows = shapes.flatMap(alternatives).every(({ kind }) => ["object", "array", "null"].includes(kind))
    const isFormatted = marks.some(({ kind }) => kind === "format")
    return shapes.length > 0 && (value === null || Predicate.isObjectOrArray(value) || !holdsRows || isFormatted)
  }

  const keep = (shapes: ReadonlyArray<Shape>, value: Schema.Json): Schema.Json | undefined => {
    if (!isAllowed(shapes, value)) return void withheld.push(value)
    if (Array.isArray(value)) return value.map((item, at) => keep(shapesAt(shapes, at), item) ?? null)
    if (!Predicate.isObject(value)) return value
    return Object.fromEntries(
      Object.entries(value as Schema.JsonObject).flatMap(([name, item]) => {
        const kept = keep(shapesAt(shapes, name), item)
        return kept === undefined ? [] : [[name, kept]]
      })
    )
  }

  return { shown: keep([root], output) ?? null, withheld }
}
