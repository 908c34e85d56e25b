import type { JsonSchema } from "effect/JsonSchema"
import { DeclarationError } from "../../Errors.ts"
import type { ServerArguments } from "../../ServerArguments.ts"
import { toJsonSchema } from "./jsonSchema.ts"
import type { Field, Shape, ShapeOf } from "./shape.ts"

type ObjectShape = ShapeOf<"object">

/** Arguments as a caller sees them, once the server has bound or withheld some. */
export interface View {
  readonly shape: Shape
  readonly bound: ReadonlyArray<string>
  /** The names that are bound or withheld. */
  readonly fixed: ReadonlyArray<string>
  /** The withheld names whose default is computed anew on each call, and so would never match its own approval. */
  readonly unstable: ReadonlyArray<string>
  readonly jsonSchema: JsonSchema
}

const itemsOf = (root: ObjectShape) =>
  root.fields.get("items") as Field & { shape: ShapeOf<"array"> & { rest: ObjectShape } }

/** Compiles each view once. In `bulk`, server arguments also apply to each of `items`. */
export const viewsOf = (subject: string, root: ObjectShape, bulk: boolean): ((server?: ServerArguments) => View) => {
  const fieldOf = (name: string) =>
    (bulk ? itemsOf(root).shape.rest.fields.get(name) : undefined) ?? root.fields.get(name)

  const makeView = (bound: ReadonlyArray<string>, withheld: ReadonlyArray<string>): View => {
    const fixed = [...new Set([...bound, ...withheld])]
    for (const name of fixed) {
      const field = fieldOf(name)
      if (!field)
        throw new DeclarationError(subject, `the server argument "${name}" is not declared; declare it or drop it.`)
      if (!bound.includes(name) && !field.optional) {
        throw new DeclarationError(subject, `"${name}" is withheld but required; give it a default, or bind it.`)
      }
    }
    const apply = (shape: ObjectShape): ObjectShape => {
      const fields = new Map(shape.fields)
      for (const [name, field] of shape.fields) {
        if (fixed.includes(name)) fields.set(name, { ...field, server: bound.includes(name) ? "bound" : "withheld" })
      }
      const items = bulk && shape === root && itemsOf(root)
      if (items) fields.set("items", { ...items, shape: { ...items.shape, rest: apply(items.shape.rest) } })
      return { ...shape, fields }
    }
    const shape: Shape = apply(root)
    const unstable = fixed.filter((name) => !bound.includes(name) && !("default" in fieldOf(name)!.shape.keywords))
    return { shape, bound, fixed, unstable, jsonSchema: toJsonSchema(shape, "input") }
  }

  const plain = makeView([], [])
  const views = new Map<string, View>()
  return (server) => {
    if (server === undefined) return plain
    const names = [Object.keys(server.bound ?? {}), server.withheld ?? []] as const
    const key = JSON.stringify(names)
    return views.get(key) ?? views.set(key, makeView(...names)).get(key)!
  }
}
