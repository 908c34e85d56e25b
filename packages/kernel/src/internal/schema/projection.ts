import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as SchemaParser from "effect/SchemaParser"
import type { FieldCheck } from "./marks.ts"
import { alternatives, fieldMarks, isNullable, marksWithin, type Shape, type ShapeOf } from "./shape.ts"
import { codecOf } from "./shapeOf.ts"

/** What one caller may see. */
export interface View {
  readonly passed: ReadonlySet<FieldCheck>
  readonly formats: boolean
}

export type Projection = (value: unknown, view: View) => unknown

/** Whether an encoded value has the outline of a member of its union. */
const fits = (shape: Shape, value: unknown): boolean => {
  switch (shape.kind) {
    case "union":
    case "ref":
      return alternatives(shape).some((member) => fits(member, value))
    case "enum":
      return shape.values.includes(value as string)
    case "array":
      return Array.isArray(value)
    case "object":
      return (
        Predicate.isObject(value) &&
        (shape.rest !== undefined ||
          shape.fields.size === 0 ||
          Object.keys(value).every((key) => shape.fields.has(key))) &&
        [...shape.fields].every(([name, { shape, optional }]) =>
          value[name] === undefined
            ? optional
            : shape.kind !== "enum" || (optional && value[name] === null) || fits(shape, value[name])
        )
      )
    case "null":
      return value === null
    case "any":
      return true
    default:
      return typeof value === shape.kind
  }
}

/** Finds the members of a union that an encoded value may have come from. The outline mostly tells, and is cheap. */
const memberFinder = (members: ReadonlyArray<Shape>): ((value: unknown) => ReadonlyArray<Shape>) => {
  const parsers = new Map(
    members.map((member) => [member, SchemaParser.decodeUnknownExit(Schema.toEncoded(codecOf(member.ast)))])
  )
  return (value) => {
    const alike = members.filter((member) => fits(member, value))
    return alike.length < 2
      ? alike
      : alike.filter((member) => Exit.isSuccess(parsers.get(member)!(value, { onExcessProperty: "error" })))
  }
}

/** The projection of a part that needs none. */
export const keep: Projection = (value) => value

const finite: Projection = (value) => {
  if (typeof value === "string") throw new RangeError(`The presenter gave ${value}, which JSON cannot hold.`)
  return value
}

/**
 * What remains to do after encoding, which has already dropped all that the schema does not name: apply the markings,
 * leave absent fields out, and close empty structs. Parts that need none of it are passed through.
 */
export const makeProjection = (root: Shape, forAgent: boolean): Projection => {
  const compiled = new Map<Shape, Projection>()

  const isVisible = (shape: Shape): ((view: View) => boolean) | undefined => {
    const marks = fieldMarks(shape)
    if (forAgent && marks.some(({ kind }) => kind === "hidden")) return () => false
    const checks = marks.flatMap((mark) => (mark.kind === "visibleTo" ? [mark.check] : []))
    return checks.length === 0 ? undefined : (view) => checks.every((check) => view.passed.has(check))
  }

  const objectProjection = (shape: ShapeOf<"object">): Projection => {
    const ruleOf = (shape: Shape, optional: boolean) => ({
      project: compile(shape),
      visible: isVisible(shape),
      // Effect encodes `undefined` as null.
      dropsNull: optional && !isNullable(shape)
    })
    const rules = new Map([...shape.fields].map(([name, field]) => [name, ruleOf(field.shape, field.optional)]))
    const rest = shape.rest && ruleOf(shape.rest.value, false)
    const all = rest ? [...rules.values(), rest] : [...rules.values()]
    if (all.length > 0 && all.every((rule) => rule.project === keep && !rule.visible && !rule.dropsNull)) return keep
    return (value, view) => {
      const projected: Record<string, unknown> = {}
      for (const name of Object.keys(value as object)) {
        const [item, rule] = [(value as typeof projected)[name], rules.get(name) ?? rest]
        if (!rule || rule.visible?.(view) === false || (item === null && rule.dropsNull)) continue
        Record.assignProperty(projected, name, rule.project(item, view))
      }
      return projected
    }
  }

  const structure = (shape: Shape): Projection => {
    switch (shape.kind) {
      case "object":
        return objectProjection(shape)
      case "array": {
        const [elements, rest] = [
          shape.elements.map((slot) => compile(slot.shape)),
          shape.rest ? compile(shape.rest) : keep
        ]
        if ([...elements, rest].every((project) => project === keep)) return keep
        return (value, view) => (value as Array<unknown>).map((item, at) => (elements[at] ?? rest)(item, view))
      }
      case "union": {
        if (shape.members.every((member) => compile(member) === keep)) return keep
        const membersOf = memberFinder(shape.members)
        // Where a value fits several members, what any of them hides is hidden.
        return (value, view) => {
          const [first, ...others] = membersOf(value)
          if (!first) throw new RangeError("The presenter gave a value that JSON cannot hold.")
          const marked = others.filter((member) => marksWithin(member).length > 0)
          return compile(first)(
            marked.reduce((left, member) => compile(member)(left, { ...view, formats: false }), value),
            view
          )
        }
      }
      case "ref":
        return (value, view) => compile(shape.target())(value, view)
      case "number":
        return shape.ast.encoding ? finite : keep
      default:
        return keep
    }
  }

  const compile = (shape: Shape): Projection => {
    const known = compiled.get(shape)
    if (known) return known
    const inner = structure(shape)
    const formatter = forAgent ? shape.marks.findLast((mark) => mark.kind === "format") : undefined
    const project: Projection = formatter ? (value, view) => (view.formats ? formatter.format(value) : value) : inner
    compiled.set(shape, project)
    return project
  }

  return compile(root)
}
