import * as Exit from "effect/Exit"
import type { JsonSchema, Type } from "effect/JsonSchema"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as SchemaParser from "effect/SchemaParser"
import { DeclarationError } from "../../Errors.ts"
import { annotationKeywords, checkKeywords, type Direction, UnfitSchema } from "./keywords.ts"
import { annotationsOf, hidesSecret, type Mark, marksIn } from "./marks.ts"
import type { Form, Shape, Slot } from "./shape.ts"

type AST = SchemaAST.AST

export const codecOf = (ast: AST): Schema.Codec<unknown> => Schema.make(ast)

/** The forms that a value passes through, from itself to its JSON. */
const chainOf = (ast: AST): ReadonlyArray<AST> => {
  const links = ast.encoding?.map((link) => link.to) ?? []
  const all = [ast, ...links.flatMap((to, at) => (at === links.length - 1 ? chainOf(to) : [to]))]
  // Effect lets "NaN" and "Infinity" stand for a Number. We refuse them, so that step is left out.
  const [before, last] = [all.at(-2), all.at(-1)!]
  const spellsNonFinite = last._tag === "Union" && before?._tag === "Number" && SchemaParser.is(codecOf(last))("NaN")
  return spellsNonFinite ? all.slice(0, -1) : all
}

const declares = (chain: ReadonlyArray<AST>, ...names: ReadonlyArray<string>): boolean =>
  chain.some((ast) =>
    names.some((name) => (ast.annotations?.representation as { id?: string })?.id === `effect/schema/${name}`)
  )

const jsonTypes: Partial<Record<AST["_tag"], Type>> = {
  String: "string",
  Number: "number",
  Arrays: "array",
  Objects: "object"
}

const keywordsOf = (chain: ReadonlyArray<AST>, direction: Direction): JsonSchema => {
  const wire = chain.at(-1)!
  const type = jsonTypes[wire._tag]
  const checked = direction === "input" ? chain.filter((ast) => ast._tag === wire._tag) : [wire]
  return type
    ? checkKeywords(
        checked.flatMap((ast) => ast.checks ?? []),
        type,
        direction
      )
    : {}
}

// Only a constant default is known without running anything.
const defaultOf = (ast: AST): JsonSchema => {
  const holder = Schema.Struct({ value: codecOf(ast) })
  const decoded = SchemaParser.decodeUnknownEffect(holder)({})
  const encoded =
    Exit.isExit(decoded) && Exit.isSuccess(decoded) && SchemaParser.encodeUnknownExit(holder)(decoded.value)
  return encoded && Exit.isSuccess(encoded) ? annotationKeywords({ default: encoded.value.value }) : {}
}

// Effect tells the text of `fromJsonString` from other text by this annotation alone.
const jsonText = SchemaAST.toEncoded(Schema.fromJsonString(Schema.Null).ast).annotations?.expected

const stringForm = (chain: ReadonlyArray<AST>, direction: Direction): readonly [Form, JsonSchema] => {
  if (chain.at(-1)!.annotations?.expected === jsonText) return [{ kind: "string", isJsonText: true }, {}]
  if (declares(chain, "Date", "DateTimeUtc")) return [{ kind: "string", holds: "instant" }, { format: "date-time" }]
  if (declares(chain, "URL")) return [{ kind: "string" }, direction === "input" ? { format: "uri" } : {}]
  if (direction === "input" && declares(chain, "BigDecimal")) {
    return [{ kind: "string", holds: "decimal" }, { pattern: "^-?\\d+(\\.\\d+)?$" }]
  }
  const number = direction === "input" && chain.find(({ _tag }) => _tag === "Number" || _tag === "BigInt")
  if (!number) return [{ kind: "string" }, {}]
  if (number._tag === "BigInt") return [{ kind: "string", holds: "bigint" }, { pattern: "^-?\\d+$" }]
  return checkKeywords(number.checks ?? [], "number", direction).type === "integer"
    ? [{ kind: "string", holds: "integer" }, { pattern: "^-?\\d{1,15}$" }]
    : [{ kind: "string", holds: "number" }, { pattern: "^-?\\d{1,15}(\\.\\d+)?$" }]
}

const isBare = (shape: Shape): boolean => shape.marks.length === 0 && Object.keys(shape.keywords).length === 0

const unionForm = (all: ReadonlyArray<Shape>, ast: AST): Form => {
  const flat = all.flatMap((member) => (member.kind === "union" && isBare(member) ? member.members : [member]))
  const literals = flat.filter((member) => member.kind === "enum" && isBare(member))
  const values = literals.flatMap((member) => (member.kind === "enum" ? member.values : []))
  if (literals.length === flat.length) return { kind: "enum", values }
  const others = flat.filter((member) => !literals.includes(member))
  return {
    kind: "union",
    members: values.length === 0 ? others : [{ kind: "enum", values, ast, keywords: {}, marks: [] }, ...others]
  }
}

/** Describes a schema's JSON, or throws a `DeclarationError` that names `subject` and the cure. */
export const shapeOf = (subject: string, schema: Schema.Constraint, direction: Direction): Shape => {
  const targets = new Map<AST, Shape | undefined>()

  const slotOf = (ast: AST, name: PropertyKey): Slot => {
    const optional = SchemaAST.isOptional(chainOf(ast).at(-1)!)
    try {
      const shape = visit(ast, optional)
      const defaulted = direction === "input" && optional && ast.encoding !== undefined
      return { optional, shape: defaulted ? { ...shape, keywords: { ...shape.keywords, ...defaultOf(ast) } } : shape }
    } catch (error) {
      throw error instanceof UnfitSchema ? new UnfitSchema(`in "${String(name)}", ${error.message}`) : error
    }
  }

  const formOf = (chain: ReadonlyArray<AST>, optional: boolean): Form | readonly [Form, JsonSchema] => {
    const wire = chain.at(-1)!
    switch (wire._tag) {
      case "String":
        return stringForm(chain, direction)
      case "TemplateLiteral":
        return [{ kind: "string" }, { pattern: Schema.toJsonSchemaDocument(codecOf(wire)).schema.pattern }]
      case "Number":
        return { kind: "number", integer: keywordsOf(chain, direction).type === "integer" }
      case "Boolean":
        return { kind: "boolean" }
      case "Null":
        return { kind: "null" }
      case "Literal":
        return { kind: "enum", values: [wire.literal as string | number | boolean] }
      case "Enum":
        return { kind: "enum", values: wire.enums.map(([, value]) => value) }
      case "Never":
        return { kind: "enum", values: [] }
      case "Arrays":
        if (wire.rest.length > 1) throw new UnfitSchema("elements follow a tuple's rest; use a Struct.")
        return { kind: "array", elements: wire.elements.map(slotOf), rest: wire.rest[0] && visit(wire.rest[0]) }
      case "Objects": {
        const [index, another] = wire.indexSignatures
        if (another) throw new UnfitSchema("a Record has several kinds of key; give it one.")
        return {
          kind: "object",
          fields: new Map(wire.propertySignatures.map(({ name, type }) => [String(name), slotOf(type, name)])),
          rest: index && { key: visit(index.parameter), value: visit(index.type) }
        }
      }
      case "Union": {
        // On an optional key, `undefined` is said by leaving the key out.
        const types = optional ? wire.types.filter(({ _tag }) => _tag !== "Undefined") : wire.types
        return unionForm(
          types.map((type) => visit(type, optional)),
          wire
        )
      }
      case "Suspend": {
        const target = wire.thunk()
        if (!targets.has(target)) targets.set(target, undefined).set(target, visit(target))
        return { kind: "ref", target: () => targets.get(target)! }
      }
      default: {
        const declared = chain.at(-2)
        if (declared?._tag === "Declaration" && !declared.annotations?.toCodecJson && !declared.annotations?.toCodec) {
          throw new UnfitSchema("a declared type has no JSON form; use a Struct, or give it a toCodecJson annotation.")
        }
        return { kind: "any" }
      }
    }
  }

  const visit = (ast: AST, optional = false): Shape => {
    const chain = chainOf(ast)
    const [form, implied] = [formOf(chain, optional)].flat() as [Form, JsonSchema?]
    const annotations = Object.assign({}, ...chain.toReversed().map(annotationsOf))
    const { type: _, ...checks } = keywordsOf(chain, direction)
    const keywords = { ...implied, ...checks, ...annotationKeywords(annotations) }
    const hasSecretKeys = form.kind === "object" && form.rest?.key.marks.some(({ kind }) => kind === "secret")
    const isSecret = direction === "input" && (hasSecretKeys || hidesSecret(ast, chain.at(-1)!))
    const marks: ReadonlyArray<Mark> = [...marksIn(annotations), ...(isSecret ? [{ kind: "secret" } as const] : [])]
    const only = form.kind === "union" && form.members.length === 1 && form.members[0]
    return only
      ? { ...only, keywords: { ...only.keywords, ...keywords }, marks: [...only.marks, ...marks] }
      : { ...form, ast, keywords, marks }
  }

  try {
    return visit(Schema.toCodecJson(schema).ast)
  } catch (error) {
    throw error instanceof UnfitSchema ? new DeclarationError(subject, error.message) : error
  }
}
