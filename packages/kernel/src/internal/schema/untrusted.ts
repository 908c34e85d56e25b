import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import { annotationsOf, type Mark, marksIn, nodesOf } from "./marks.ts"
import { type Shape, within } from "./shape.ts"

/**
 * The fields of an output that hold a third party's text, as in `items.*.body`. The output as a whole is `""`. With
 * `isStrict`, all free text counts that is not marked as trusted.
 */
export type UntrustedIn = (output: Schema.Json, isStrict: boolean) => ReadonlyArray<string>

/** Which values count: those that are marked, also free text, or all. */
type Reach = "marked" | "text" | "all"

const isUntrusted = ({ kind }: Mark) => kind === "untrusted"
const isVouchedFor = ({ kind }: Mark) => kind === "trusted" || kind === "handle"

const reachIn = (marks: ReadonlyArray<Mark>, outer: Reach): Reach =>
  outer === "all" || marks.some(isUntrusted) ? "all" : marks.some(isVouchedFor) ? "marked" : outer

const isFreeText = (shape: Shape): boolean => {
  if (shape.kind !== "string") return shape.kind === "any"
  if (/^(date|date-time|uuid)$/.test(`${shape.keywords.format}`)) return false
  const type = SchemaAST.toType(shape.ast)
  const declared = type.annotations?.representation as { readonly id?: string } | undefined
  return type._tag !== "Number" && type._tag !== "BigInt" && declared?.id !== "effect/schema/BigDecimal"
}

const keysOf = (shape: Shape) => (shape.kind === "object" && shape.rest ? [shape.rest.key] : [])

const isEmpty = (value: unknown): boolean => value === null || (typeof value === "string" && value.trim() === "")

/** Whether a member of a union has room for the value. Fields that a model is not shown may be missing. */
const mayBe = (shape: Shape, value: Schema.Json): boolean => {
  switch (shape.kind) {
    case "object":
      return (
        Predicate.isObject(value) &&
        Object.entries(value as Schema.JsonObject).every(([name, item]) => {
          const field = shape.fields.get(name)?.shape
          return field?.kind !== "enum" || field.marks.length > 0 || mayBe(field, item)
        })
      )
    case "array":
      return Array.isArray(value)
    case "enum":
      return shape.values.includes(value as string)
    case "union":
    case "ref":
    case "any":
      return true
    default:
      return typeof value === shape.kind
  }
}

/** The value need not fit: a formatter or a wrapper may have remade a part, which then counts if any of it could. */
export const untrustedIn = (root: Shape): UntrustedIn => {
  const mayCount = (shape: Shape, reach: Reach): boolean =>
    within(shape, true)
      .flatMap((part) => [part, ...keysOf(part)])
      .some((part) => {
        const own = reachIn(part.marks, reach)
        return own === "all" || (own === "text" && isFreeText(part))
      })
  const isMarked = mayCount(root, "marked")

  return (output, isStrict) => {
    if (!isMarked && !isStrict) return []
    const found = new Set<string>()
    const visit = (shape: Shape, value: Schema.Json, path: ReadonlyArray<string>, outer: Reach): void => {
      if (isEmpty(value)) return
      const [reach, field] = [reachIn(shape.marks, outer), path.join(".")]
      const whole = (part: Shape) => {
        if (!found.has(field) && mayCount(part, reach)) found.add(field)
      }
      if (shape.kind === "ref") return visit(shape.target(), value, path, reach)
      if (shape.kind === "union") {
        const isFormatted = ({ marks }: Shape) => marks.some(({ kind }) => kind === "format")
        const members = shape.members.filter((member) => isFormatted(member) || mayBe(member, value))
        if (members.length === 0 || isFormatted(shape)) return whole(shape)
        return members.forEach((member) => visit(member, value, path, reach))
      }
      if (shape.kind === "array" && Array.isArray(value)) {
        return value.forEach((item, at) => {
          const slot = shape.elements[at]?.shape ?? shape.rest
          return slot ? visit(slot, item, [...path, "*"], reach) : whole(shape)
        })
      }
      if (shape.kind === "object" && Predicate.isObject(value)) {
        return Object.entries(value as Schema.JsonObject).forEach(([name, item]) => {
          const named = shape.fields.get(name)?.shape
          if (named) return visit(named, item, [...path, name], reach)
          if (!shape.rest) return whole(shape)
          // A record's keys are data, so no field is named by one.
          visit(shape.rest.key, name, path, reach)
          visit(shape.rest.value, item, [...path, "*"], reach)
        })
      }
      if (shape.kind === "any" && reach === "text" && !Predicate.isString(value) && !Predicate.isObjectOrArray(value))
        return
      if (!Predicate.isObjectOrArray(value) || Object.keys(value).length > 0) whole(shape)
    }
    visit(root, output, [], isStrict ? "text" : "marked")
    return [...found]
  }
}

/** Whether a declared error has a field that counts. Its message may be made of any of them. */
export const hasUntrustedField = (error: SchemaAST.AST, isStrict: boolean): boolean =>
  nodesOf(error).some((ast) => {
    const reach = reachIn(marksIn(annotationsOf(ast)), isStrict ? "text" : "marked")
    return reach === "all" || (reach === "text" && ast._tag === "String")
  })
