import * as Effect from "effect/Effect"
import type { JsonSchema } from "effect/JsonSchema"
import { type ArgumentLimits, type Issue, ServiceValidationError } from "effect-spec-agents"

// A query string has only names and text. This gives it the structure of a spec's arguments, and dispatch does the rest.

/** The texts that were given for one name, and the names inside it. */
interface Node {
  readonly texts: Array<string>
  readonly inside: Map<string, Node>
  /** It was written as `name[]`. */
  isList: boolean
}

type Schemas = ReadonlyArray<JsonSchema>
type Path = Issue["path"]

const newNode = (): Node => ({ texts: [], inside: new Map(), isList: false })

const own = (record: unknown, key: string) =>
  record && Object.hasOwn(record, key) ? (record as Record<string, JsonSchema>)[key] : undefined

const unescape = (text: string, path: Path) => {
  try {
    return decodeURIComponent(text.replaceAll("+", " "))
  } catch {
    throw ServiceValidationError.at(path, 'The query string is not percent-encoded UTF-8; write "%" as "%25".')
  }
}

/** `a[b][0]` and `a.b.0` are both `a`, `b`, `0`. */
const keysOf = (name: string, root: JsonSchema): ReadonlyArray<string> => {
  const keys = name.match(/(?<=\[)[^[\]]*(?=\])|[^.[\]]+/g)
  return keys && !own(root.properties, name) && own(root.properties, keys[0]) ? keys : [name]
}

const gather = (search: string, root: JsonSchema, { maxDepth }: ArgumentLimits): Node => {
  const top = newNode()
  for (const pair of search.split("&")) {
    if (pair === "") continue
    const equals = pair.includes("=") ? pair.indexOf("=") : pair.length
    const keys = keysOf(unescape(pair.slice(0, equals), []), root)
    if (keys.length > maxDepth) {
      throw ServiceValidationError.at(keys.slice(0, maxDepth), `Nested more than ${maxDepth} levels deep.`, "too_deep")
    }
    let node = top
    for (const [at, key] of keys.entries()) {
      if (key !== "" || at === 0) node = node.inside.get(key) ?? node.inside.set(key, newNode()).get(key)!
      else if (at === keys.length - 1) node.isList = true
      else throw ServiceValidationError.at(keys.slice(0, at), "Number the items, as in [0] and [1].")
    }
    node.texts.push(unescape(pair.slice(equals + 1), keys.filter(Boolean)))
  }
  return top
}

const isFreeText = ({ type, enum: members, format }: JsonSchema) =>
  !members && !format && (type === "string" || type === undefined)

const isJsonArray = (text: string) => {
  try {
    return text.trimStart().startsWith("[") && Array.isArray(JSON.parse(text))
  } catch {
    return false
  }
}

const readText = (text: string, schemas: Schemas): string | null => {
  const isText = (schema: JsonSchema) =>
    isFreeText(schema) || (schema.enum as Array<unknown> | undefined)?.includes(text)
  if (text === "null" && schemas.some(({ type }) => type === "null") && !schemas.some(isText)) return null
  // An offset's "+" arrives as a space unless its sender escaped it.
  const isTime = schemas.some(({ format }) => format === "date-time") && !schemas.some(isFreeText)
  return isTime ? text.replace(/(?<=:\d\d(?:\.\d{1,9})?) (?=\d\d(:?\d\d)?$)/, "+") : text
}

const shape = (top: Node, root: JsonSchema, { maxItems }: ArgumentLimits): Record<string, unknown> => {
  const open = (schema: unknown): Schemas => {
    if (typeof schema !== "object") return []
    const { anyOf, $ref } = schema as { anyOf?: Schemas; $ref?: string }
    return anyOf?.flatMap(open) ?? ($ref ? open(own(root.$defs, $ref.split("/").at(-1)!)) : [schema as JsonSchema])
  }
  const within = (schemas: Schemas, key: string | number): Schemas => [
    ...new Set(
      schemas.flatMap((schema) =>
        typeof key === "number"
          ? open(own(schema.prefixItems, String(key)) ?? schema.items)
          : open(own(schema.properties, key) ?? schema.additionalProperties)
      )
    )
  ]

  const readTexts = ({ texts, isList }: Node, schemas: Schemas): unknown => {
    const takesOne = schemas.length === 0 || schemas.some(({ type }) => type !== "array" && type !== "null")
    if (!isList && texts.length === 1) {
      const value = readText(texts[0]!, schemas)
      if (takesOne || value === null || isJsonArray(value)) return value
    }
    // A comma parts only items that cannot hold one.
    const items = within(schemas, 0)
    const mayHoldComma = (item: JsonSchema) =>
      isFreeText(item) ||
      ["object", "array"].includes(item.type as string) ||
      /uri/.test(String(item.format)) ||
      (item.enum as Array<unknown> | undefined)?.join("").includes(",")
    const parts =
      items.length === 0 || items.some(mayHoldComma)
        ? texts
        : texts.flatMap((text) => (text === "" ? [] : text.split(",")))
    // Dispatch refuses a list past the limit, so its items need no reading.
    return parts.length > maxItems ? parts : parts.map((text, at) => readText(text, within(schemas, at)))
  }

  const read = (node: Node, schemas: Schemas, path: Path): unknown => {
    if (node.inside.size === 0) return readTexts(node, schemas)
    if (node.texts.length > 0) throw ServiceValidationError.at(path, "Given both whole and in parts; keep one.")
    if (schemas.some(({ type }) => type === "array") && [...node.inside.keys()].every((key) => /^\d+$/.test(key))) {
      return Array.from({ length: node.inside.size }, (_, at) => {
        const item = node.inside.get(String(at))
        if (!item)
          throw ServiceValidationError.at([...path, at], "Missing. Number the items from 0, with no gap.", "missing")
        return read(item, within(schemas, at), [...path, at])
      })
    }
    return fields(node, schemas, path)
  }

  const fields = (node: Node, schemas: Schemas, path: Path) =>
    Object.fromEntries([...node.inside].map(([key, inner]) => [key, read(inner, within(schemas, key), [...path, key])]))

  return fields(top, [root], [])
}

/** The router ends a path at ";", so "/files/a;b" would act on "a". */
export const pathFault = (url: string): ServiceValidationError | undefined =>
  /^[^?#;]*;/.test(url) ? ServiceValidationError.at([], 'The path has a ";"; write it as "%3B".') : undefined

/** The arguments in a query string, which comes without its `?`. */
export const readQuery = (
  search: string,
  input: JsonSchema,
  limits: ArgumentLimits
): Effect.Effect<Record<string, unknown>, ServiceValidationError> => {
  if (search.length > limits.maxBytes) {
    return Effect.fail(ServiceValidationError.at([], `The query string is over ${limits.maxBytes} bytes.`, "too_large"))
  }
  try {
    return Effect.succeed(shape(gather(search, input, limits), input, limits))
  } catch (error) {
    return error instanceof ServiceValidationError ? Effect.fail(error) : Effect.die(error)
  }
}
