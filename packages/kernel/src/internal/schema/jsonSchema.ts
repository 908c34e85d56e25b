import type { JsonSchema } from "effect/JsonSchema"
import * as Struct from "effect/Struct"
import { fieldMarks, marksWithin, type Shape, type Slot } from "./shape.ts"

const hints: Readonly<Record<string, string>> = {
  handle: "An id: pass it back unchanged.",
  label: "The name that people know this by."
}

const altering = { input: [], client: ["visibleTo"], agent: ["visibleTo", "hidden", "format"] }

/** What may be untrue of a container, or give a field away, once markings have altered what is in it. */
const aboutContents = ["uniqueItems", "minProperties", "allOf", "examples", "default"]

/** The JSON Schema of a shape whose root is an object: as input, or as the output for an audience. */
export const toJsonSchema = (root: Shape, use: keyof typeof altering): JsonSchema => {
  const forAgent = use === "agent"
  const alters: ReadonlyArray<string> = altering[use]
  const names = new Map<Shape, string>()
  const $defs: Record<string, JsonSchema> = {}

  const has = (shape: Shape, kind: string) => fieldMarks(shape).some((mark) => mark.kind === kind)
  const requiredCount = (slots: ReadonlyArray<Slot>) => slots.filter((slot) => !slot.optional).length

  const keySchema = (key: Shape): JsonSchema =>
    key.kind === "number" && use === "input" ? { type: "string", pattern: "^(0|-?[1-9]\\d{0,14})$" } : render(key)

  const structure = (shape: Shape): JsonSchema => {
    switch (shape.kind) {
      case "any":
        return {}
      case "number":
        return { type: shape.integer ? "integer" : "number" }
      case "enum": {
        const [type, another] = new Set(shape.values.map((value) => typeof value))
        return type === undefined ? { not: {} } : { ...(!another && { type }), enum: shape.values }
      }
      case "union":
        return { anyOf: shape.members.map(render) }
      case "array": {
        const items = shape.rest ? render(shape.rest) : false
        if (shape.elements.length === 0) return { type: "array", items }
        const prefixItems = shape.elements.map((slot) => render(slot.shape))
        return { type: "array", prefixItems, items, minItems: requiredCount(shape.elements) }
      }
      case "object": {
        const shown = [...shape.fields].filter(
          ([, field]) => !field.server && !(forAgent && has(field.shape, "hidden"))
        )
        const required = shown.filter(([, field]) => !field.optional).map(([name]) => name)
        const keys = shape.rest && shape.fields.size === 0 && keySchema(shape.rest.key)
        return {
          type: "object",
          properties: Object.fromEntries(shown.map(([name, field]) => [name, render(field.shape)])),
          ...(required.length > 0 && { required }),
          ...(keys &&
            keys.type !== "number" &&
            keys.type !== "integer" &&
            Object.keys(keys).length > 1 && { propertyNames: keys }),
          additionalProperties: shape.rest ? render(shape.rest.value) : false
        }
      }
      case "ref": {
        const target = shape.target()
        if (!names.has(target)) {
          const name = `Nested${names.size + 1}`
          names.set(target, name)
          $defs[name] = render(target)
        }
        return { $ref: `#/$defs/${names.get(target)}` }
      }
      default:
        return { type: shape.kind }
    }
  }

  const render = (shape: Shape): JsonSchema => {
    const marks = forAgent ? shape.marks : []
    const description = [shape.keywords.description, ...marks.map(({ kind }) => hints[kind])].filter(Boolean).join(" ")
    const isAltered = marksWithin(shape).some((mark) => alters.includes(mark.kind) && !shape.marks.includes(mark))
    const rendered = marks.some(({ kind }) => kind === "format")
      ? { type: "string" }
      : { ...structure(shape), ...(isAltered ? Struct.omit(shape.keywords, aboutContents) : shape.keywords) }
    return description ? { ...rendered, description } : rendered
  }

  const schema = { type: "object", ...render(root.kind === "ref" ? root.target() : root) }
  return names.size === 0 ? schema : { ...schema, $defs }
}
