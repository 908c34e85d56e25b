import type { JsonSchema } from "effect/JsonSchema"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as SchemaTransformation from "effect/SchemaTransformation"
import { annotationKeywords, type Direction, patternOf, UnfitSchema } from "../schema/keywords.ts"
import { Fault, readInstant } from "../schema/scalars.ts"
import { markingsOn, withMarkings } from "./metadata.ts"
import { hasStructure, native } from "./vendors.ts"

type Outline = Schema.Codec<unknown, unknown>

/** The keywords of draft 2020-12 that give a value its structure. */
interface Node extends JsonSchema {
  readonly $ref?: string
  readonly type?: string | ReadonlyArray<string>
  readonly enum?: ReadonlyArray<SchemaAST.LiteralValue | null>
  readonly const?: SchemaAST.LiteralValue | null
  readonly allOf?: ReadonlyArray<Node>
  readonly anyOf?: ReadonlyArray<Node>
  readonly oneOf?: ReadonlyArray<Node>
  readonly properties?: Readonly<Record<string, Node>>
  readonly required?: ReadonlyArray<string>
  readonly propertyNames?: Node
  readonly additionalProperties?: Node | boolean
  readonly prefixItems?: ReadonlyArray<Node>
  readonly items?: Node | boolean
  readonly minItems?: number
  readonly pattern?: string
}

const bound = /^(minimum|maximum|exclusive(Min|Max)imum|multipleOf|maxLength|(min|max)(Items|Properties)|uniqueItems)$/

// Strict validators refuse a format that JSON Schema does not define. A client also checks output against its schema,
// and a library's idea of a URL, or a pattern that has lost its flags, may differ from the client's.
const formats = {
  input: /^(date|date-time|duration|email|hostname|ipv4|ipv6|uri|uuid)$/,
  output: /^(date|date-time|uuid)$/
}

const constraintsOf = (node: Node, direction: Direction): ReadonlyArray<JsonSchema> => [
  Record.filter(node, (_, key) => bound.test(key)),
  ...(direction === "input" && node.minLength ? [{ minLength: node.minLength }] : []),
  ...(direction === "input" ? [node, ...(node.allOf ?? [])] : []).flatMap(({ pattern }) =>
    pattern === undefined ? [] : [patternOf({ source: pattern, flags: "" })]
  )
]

// Effect's own would take "room 5" for a day in 2001, where a union offers both a date and text.
const Instant = Schema.String.check(Schema.makeFilter((text) => !(readInstant(text) instanceof Fault))).pipe(
  Schema.decodeTo(Schema.Date, SchemaTransformation.dateFromString)
)

/** Among several choices a string's format tells whether it is meant: "5" is the integer where text must be a UUID. */
const discerning = (schema: Outline, { format, pattern }: Node): Outline => {
  if (format === undefined || pattern === undefined) return schema
  const form = new RegExp(pattern, "iu")
  return schema.check(Schema.makeFilter((text) => form.test(text as string) || `Expected the format "${format}"`))
}

const requiredCount = ({ ast }: Outline): number =>
  SchemaAST.isObjects(ast) ? ast.propertySignatures.filter(({ type }) => !SchemaAST.isOptional(type)).length : 0

const nativeOutline = (type: unknown): Outline => {
  if (type === "date") return Instant
  if (type === "bigint") return Schema.BigInt
  if (type === "undefined") return Schema.Never
  throw new UnfitSchema(
    type === "transform"
      ? "what a transform gives is not known; pipe it into a schema of its result, as in .transform(f).pipe(z.string())."
      : `the type "${type}" has no JSON form; use objects, arrays, strings, numbers, booleans, dates and bigints.`
  )
}

/**
 * An Effect Schema with the structure that a library's JSON Schema describes, and with its objects closed. It states
 * the constraints and leaves checking them to the library.
 */
export const outlineOf = (document: JsonSchema, direction: Direction): Outline => {
  /** The nodes being visited. A reference to one of them is recursion, and any other is inlined. */
  const open = new Map<Node, () => Outline>()

  const resolve = ($ref: string): Node => {
    const keys = $ref.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"))
    const target = keys.slice(1).reduce((at: Node | undefined, key) => at?.[key] as Node | undefined, document)
    if (keys[0] !== "#" || !target) throw new UnfitSchema(`the reference "${$ref}" leads nowhere; declare it in place.`)
    return target
  }

  const intersection = (nodes: ReadonlyArray<Node>): Node => {
    const parts = nodes.map(({ $ref, ...own }): Node => ({ ...($ref && resolve($ref)), ...own }))
    if (parts.some((part) => part.anyOf ?? part.oneOf ?? part.allOf)) {
      throw new UnfitSchema("an intersection holds a union or another intersection; write it as a union of objects.")
    }
    const fields = parts.flatMap(({ properties }) => (properties ? [properties] : []))
    const shared = (["items", "additionalProperties"] as const).flatMap((key): ReadonlyArray<JsonSchema> => {
      const allOf = parts.map((part) => part[key]).filter((inner) => typeof inner === "object" && hasStructure(inner))
      return allOf.length > 1 ? [{ [key]: { allOf } }] : allOf.map((inner) => ({ [key]: inner }))
    })
    if (parts.some((part) => part.prefixItems)) {
      throw new UnfitSchema("an intersection holds a tuple; write it as one tuple.")
    }
    return {
      ...Object.assign({}, ...parts, ...shared),
      required: parts.flatMap(({ required = [] }) => required),
      ...(fields.length > 0 && {
        properties: fields.reduce((all, more) => Record.union(all, more, (a, b) => ({ allOf: [a, b] })))
      })
    }
  }

  const fieldOf = (name: string, node: Node, isRequired: boolean) => {
    try {
      const takesUndefined =
        node.anyOf?.some((member) => member[native] === "undefined") || (direction === "output" && !hasStructure(node))
      if (!isRequired || takesUndefined) return Schema.optional(visit(node))
      if (markingsOn(node).some(({ kind }) => kind === "visibleTo")) {
        throw new UnfitSchema("only some may see the field, yet it is required; make it optional.")
      }
      return visit(node)
    } catch (error) {
      throw error instanceof UnfitSchema ? new UnfitSchema(`in "${name}", ${error.message}`) : error
    }
  }

  const objectOf = (node: Node): Outline => {
    const { required = [], propertyNames: key = {}, additionalProperties: rest } = node
    if (node.patternProperties) throw new UnfitSchema("its keys are told apart by patterns; use a plain record.")
    const value = typeof rest === "object" ? rest : {}
    const listed = key.enum && Object.fromEntries(key.enum.map((name) => [String(name), value]))
    const named = node.properties ?? listed
    const isOpen = !listed && typeof rest === "object" && hasStructure(rest)
    if (named ? isOpen && Object.keys(named).length === 0 : rest !== false) {
      return Schema.Record(annotate(stating(Schema.String, key), key) as Schema.String, visit(value))
    }
    if (isOpen)
      throw new UnfitSchema("an object has both named and other keys; put the others in a record of their own.")
    // A loose object takes any other key, and that is what an allow-list must not do.
    return Schema.Struct(Record.map(named ?? {}, (field, name) => fieldOf(name, field, required.includes(name))))
  }

  // A loose tuple is closed like a loose object.
  const arrayOf = ({ prefixItems, items = !prefixItems, minItems = 0 }: Node): Outline => {
    const rest = items !== false && visit(items === true ? {} : items)
    if (!prefixItems && rest) return Schema.Array(rest)
    const tuple = Schema.Tuple(
      (prefixItems ?? []).map((at, index) => (index < minItems ? visit(at) : Schema.optionalKey(visit(at))))
    )
    return rest ? Schema.TupleWithRest(tuple, [rest]) : tuple
  }

  const unionOf = (members: ReadonlyArray<Outline>): Outline => {
    const possible = members.filter(({ ast }) => !SchemaAST.isNever(ast))
    // Output takes the first member that fits, and a smaller object would fit too and lose fields.
    return Schema.Union(
      direction === "input" ? possible : possible.toSorted((a, b) => requiredCount(b) - requiredCount(a))
    )
  }

  const structureOf = (node: Node): Outline => {
    if (node[native]) return nativeOutline(node[native])
    if (node.$ref) return visit(resolve(node.$ref))
    const values = node.const === undefined ? node.enum : [node.const]
    if (values) return unionOf(values.map((value) => (value === null ? Schema.Null : Schema.Literal(value))))
    const members = node.anyOf ?? node.oneOf
    if (members) {
      const isChoice = direction === "input" && members.filter(({ type }) => type !== "null").length > 1
      return unionOf(members.map((member) => (isChoice ? discerning(visit(member), member) : visit(member))))
    }
    if (Array.isArray(node.type)) return unionOf(node.type.map((type) => constrained({ ...node, type })))
    switch (node.type) {
      case "object":
        return objectOf(node)
      case "array":
        return arrayOf(node)
      case "string":
        return Schema.String
      case "integer":
        return Schema.Int
      case "number":
        return Schema.Finite
      case "boolean":
        return Schema.Boolean
      case "null":
        return Schema.Null
      default:
        return node.allOf ? visit(intersection(node.allOf)) : node.not ? Schema.Never : Schema.Unknown
    }
  }

  const stating = (schema: Outline, node: Node): Outline =>
    constraintsOf(node, direction)
      .filter((keywords) => Object.keys(keywords).length > 0)
      .reduce((all, keywords) => all.check(Schema.makeFilter(() => true, { toJsonSchema: () => keywords })), schema)

  const constrained = (node: Node): Outline =>
    Predicate.isString(node.type) && !node[native] ? stating(structureOf(node), node) : structureOf(node)

  const annotate = (schema: Outline, node: Node): Outline => {
    const { format, ...annotations } = annotationKeywords(node)
    const all = { ...annotations, ...(formats[direction].test(`${format}`) && { format: `${format}` }) }
    return withMarkings(Object.keys(all).length > 0 ? schema.annotate(all) : schema, node)
  }

  const visit = (node: Node): Outline => {
    const recursion = open.get(node)
    if (recursion) return Schema.suspend(recursion)
    open.set(node, () => outline)
    const outline = annotate(constrained(node), node)
    open.delete(node)
    return outline
  }

  return visit(document)
}
