import type { JsonSchema } from "effect/JsonSchema"
import type * as SchemaAST from "effect/SchemaAST"
import type { Mark } from "./marks.ts"

/**
 * A schema as JSON sees it. The JSON Schema, the reading of arguments and the projection of output are all made from
 * this one description, which is why they agree.
 */
export type Shape = Form & {
  /** The codec between this JSON and its value. */
  readonly ast: SchemaAST.AST
  /** JSON Schema's words for its checks and annotations. */
  readonly keywords: JsonSchema
  readonly marks: ReadonlyArray<Mark>
}

export type Form =
  | { readonly kind: "boolean" | "null" | "any" }
  | {
      readonly kind: "string"
      readonly isJsonText?: boolean
      readonly holds?: "integer" | "number" | "bigint" | "decimal" | "instant" | undefined
    }
  | { readonly kind: "number"; readonly integer: boolean }
  | { readonly kind: "enum"; readonly values: ReadonlyArray<string | number | boolean> }
  | { readonly kind: "array"; readonly elements: ReadonlyArray<Slot>; readonly rest: Shape | undefined }
  | { readonly kind: "object"; readonly fields: ReadonlyMap<string, Field>; readonly rest: Rest | undefined }
  | { readonly kind: "union"; readonly members: ReadonlyArray<Shape> }
  | { readonly kind: "ref"; readonly target: () => Shape }

export type ShapeOf<Kind extends Form["kind"]> = Shape & { readonly kind: Kind }

export interface Slot {
  readonly shape: Shape
  readonly optional: boolean
}

export interface Field extends Slot {
  /** Set where the caller has no say in it. */
  readonly server?: "bound" | "withheld"
}

export interface Rest {
  readonly key: Shape
  readonly value: Shape
}

const partsOf = (shape: Shape, intoFields: boolean): ReadonlyArray<Shape | undefined> => {
  switch (shape.kind) {
    case "union":
      return shape.members
    case "ref":
      return [shape.target()]
    case "array":
      return [...shape.elements.map((slot) => slot.shape), shape.rest]
    case "object":
      return [...(intoFields ? shape.fields.values() : [])]
        .map((field): Shape | undefined => field.shape)
        .concat(shape.rest?.value)
    default:
      return []
  }
}

/** A shape and all inside it, each once. Without `intoFields` it stops at the named fields of objects. */
export const within = (root: Shape, intoFields: boolean): ReadonlyArray<Shape> => {
  const found = new Set([root])
  for (const shape of found) for (const part of partsOf(shape, intoFields)) if (part) found.add(part)
  return [...found]
}

/** The alternatives of a shape, with unions and references opened. */
export const alternatives = (shape: Shape): ReadonlyArray<Shape> =>
  shape.kind === "union"
    ? shape.members.flatMap(alternatives)
    : shape.kind === "ref"
      ? alternatives(shape.target())
      : [shape]

export const isNullable = (shape: Shape): boolean =>
  alternatives(shape).some(({ kind }) => kind === "null" || kind === "any")

/** The markings that bear on a field: its own, and those of its members and items. */
export const fieldMarks = (shape: Shape): ReadonlyArray<Mark> => within(shape, false).flatMap(({ marks }) => marks)

/** The markings of a shape and of all inside it. */
export const marksWithin = (shape: Shape): ReadonlyArray<Mark> => within(shape, true).flatMap(({ marks }) => marks)

/** What may stand at a key of a value that has one of these shapes. */
export const shapesAt = (shapes: ReadonlyArray<Shape>, key: string | number): ReadonlyArray<Shape> =>
  shapes.flatMap(alternatives).flatMap((shape) => {
    if (shape.kind === "any") return shape
    if (typeof key === "number") return (shape.kind === "array" && (shape.elements[key]?.shape ?? shape.rest)) || []
    return (shape.kind === "object" && (shape.fields.get(key)?.shape ?? shape.rest?.value)) || []
  })
