import * as Schema from "effect/Schema"
import type * as SchemaAST from "effect/SchemaAST"
import type { PermissionCheck } from "../../Permission.ts"

export type FieldCheck = PermissionCheck<unknown, unknown, unknown>

/** A `FieldMarking`, as an annotation. */
export type Mark =
  | { readonly kind: "hidden" | "handle" | "label" | "untrusted" | "trusted" }
  | { readonly kind: "secret"; readonly isQuotable?: true }
  | { readonly kind: "format"; readonly format: (json: unknown) => string }
  | { readonly kind: "visibleTo"; readonly check: FieldCheck }

/** ArkType passes on only the metadata that starts with `x-`. */
export const markPrefix = "x-effect-spec-agents/FieldMarking/"
let count = 0

/** Each marking has a key of its own, so that a later one never replaces an earlier one. */
export const markKey = (): string => `${markPrefix}${count++}`

/** Both sides are annotated, since a schema that wraps this one may keep only one of them. */
export const annotated = <S extends Schema.Top>(schema: S, mark: Mark): S["Rebuild"] => {
  const annotations = { [markKey()]: mark }
  return Schema.annotateEncoded(annotations)(schema).annotate(annotations) as S["Rebuild"]
}

/** Masked in records as a secret is, but errors may quote it: it holds another spec's arguments, whose secrets that spec conceals. */
export const unrecorded = <S extends Schema.Top>(schema: S): S["Rebuild"] =>
  annotated(schema, { kind: "secret", isQuotable: true })

/** The mark that gives a formatter the decoded value of this schema. */
export const formatting = (
  schema: Schema.Constraint & { readonly DecodingServices: never },
  formatter: (value: never) => string
): Mark => {
  const decode = Schema.decodeUnknownSync(Schema.toCodecJson(schema))
  return { kind: "format", format: (json) => formatter(decode(json) as never) }
}

const checksOf = (checks: ReadonlyArray<SchemaAST.Check<unknown>> = []): ReadonlyArray<SchemaAST.Check<unknown>> =>
  checks.flatMap((check) => (check._tag === "FilterGroup" ? [...checksOf(check.checks), check] : [check]))

/** All of a node's annotations. Effect puts them on the last check at the time, or on the key. */
export const annotationsOf = (ast: SchemaAST.AST): Readonly<Record<string, unknown>> =>
  Object.assign(
    {},
    ast.annotations,
    ...checksOf(ast.checks).map((check) => check.annotations),
    ast.context?.annotations
  )

export const marksIn = (annotations: Readonly<Record<string, unknown>>): ReadonlyArray<Mark> =>
  Object.entries(annotations).flatMap(([key, value]) => (key.startsWith(markPrefix) ? [value as Mark] : []))

const childrenOf = (ast: SchemaAST.AST): ReadonlyArray<SchemaAST.AST> => {
  switch (ast._tag) {
    case "Objects":
      return [...ast.propertySignatures, ...ast.indexSignatures].map(({ type }) => type)
    case "Arrays":
      return [...ast.elements, ...ast.rest]
    case "Union":
      return ast.types
    case "Declaration":
      return ast.typeParameters
    case "Suspend":
      return [ast.thunk()]
    default:
      return []
  }
}

/** Every node of a schema, on either side of any transformation. */
export const nodesOf = (root: SchemaAST.AST): ReadonlyArray<SchemaAST.AST> => {
  const nodes = new Set([root])
  for (const ast of nodes) {
    for (const next of [...childrenOf(ast), ...(ast.encoding ?? []).map((link) => link.to)]) nodes.add(next)
  }
  return [...nodes]
}

const allAnnotations = (root: SchemaAST.AST) => nodesOf(root).map(annotationsOf)

/** Every marking anywhere in a schema, on either side of any transformation. */
export const allMarks = (root: SchemaAST.AST): ReadonlySet<Mark> => new Set(allAnnotations(root).flatMap(marksIn))

const secretsIn = (root: SchemaAST.AST): ReadonlyArray<unknown> =>
  allAnnotations(root).flatMap((annotations): ReadonlyArray<unknown> => {
    const declared = annotations.representation as { readonly id?: string } | undefined
    const marks = marksIn(annotations).filter(({ kind }) => kind === "secret")
    return declared?.id === "effect/schema/Redacted" ? [declared, ...marks] : marks
  })

/** Whether a value holds a secret, such as a `Redacted`, whose place in its JSON (`wire`) is not known. */
export const hidesSecret = (ast: SchemaAST.AST, wire: SchemaAST.AST): boolean => {
  const held = ast === wire ? [] : secretsIn(ast)
  const placed = held.length === 0 ? [] : secretsIn(wire)
  return held.some((secret) => !placed.includes(secret))
}
