import type { JsonSchema } from "effect/JsonSchema"

// JSON Schema in few words, for help and the catalog.

/** The keywords that say what a value holds. */
interface Node extends JsonSchema {
  readonly type?: string | ReadonlyArray<string>
  readonly enum?: ReadonlyArray<unknown>
  readonly anyOf?: ReadonlyArray<Node>
  readonly items?: Node | boolean
  readonly properties?: Readonly<Record<string, Node>>
  readonly additionalProperties?: Node | boolean
  readonly required?: ReadonlyArray<string>
}

export interface Property {
  readonly name: string
  readonly schema: JsonSchema
  readonly required: boolean
}

export const propertiesOf = ({ properties = {}, required = [] }: Node): ReadonlyArray<Property> =>
  Object.entries(properties).map(([name, schema]) => ({ name, schema, required: required.includes(name) }))

/** As in `integer` or `open|closed`. */
export const typeName = (node: Node): string =>
  [...new Set(node.enum?.map(String) ?? node.anyOf?.map(typeName) ?? [node.type ?? "json"].flat())].join("|")

/** The fields at every depth, as in `{ id, note?, lines: [{ sku }] }`. It is empty for a value without fields. */
export const fields = (node: Node | boolean | undefined): string => {
  if (typeof node !== "object") return ""
  if (node.anyOf) return [...new Set(node.anyOf.map(fields))].filter(Boolean).join(" | ")
  const [item, value] = [fields(node.items), fields(node.additionalProperties)]
  if (item) return `[${item}]`
  const named = propertiesOf(node).map(({ name, schema, required }) =>
    [required ? name : `${name}?`, fields(schema)].filter(Boolean).join(": ")
  )
  return named.length > 0 || value ? `{ ${[...named, ...(value ? [`*: ${value}`] : [])].join(", ")} }` : ""
}
