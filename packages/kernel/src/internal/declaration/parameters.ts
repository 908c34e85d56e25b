import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import { DeclarationError } from "../../Errors.ts"
import { annotationsOf, marksIn } from "../schema/marks.ts"
import { adapt, isStandard } from "../standard/adapter.ts"
import { transformsWhole } from "../standard/description.ts"
import { atFields, type Parse } from "../standard/parsing.ts"
import type { Draft } from "./draft.ts"

/** A spec's `reads`, `shapes` or `filters`, whatever library they were declared with. */
export interface Named {
  readonly fields: Readonly<Record<string, Schema.Constraint>>
  /** The library's own parsing of these fields, unless they are Effect's. */
  readonly parsers: ReadonlyArray<Parse>
}

export type Parameters = Readonly<Record<"reads" | "shapes" | "filters", Named>>

const namedOf = (draft: Draft, option: keyof Parameters): Named => {
  const declared = draft[option] ?? {}
  const mistake = (problem: string) => new DeclarationError(draft.name, `${option} ${problem}`)
  if (!isStandard(declared)) {
    if (Object.values(declared).some(isStandard)) {
      throw mistake("has a field of another library; give one schema for them all, such as z.object({ ... }).")
    }
    if (Schema.isSchema(declared) || !Object.values(declared).every(Schema.isSchema)) {
      throw mistake("must be an object of Schemas, such as { id: Schema.String }; for a Struct, give its .fields.")
    }
    return { fields: declared, parsers: [] }
  }
  const {
    outline: { ast },
    parse
  } = adapt(draft.name, declared, "input")
  if (!SchemaAST.isObjects(ast) || ast.indexSignatures.length > 0) {
    throw mistake("must be an object of named fields, such as z.object({ id: z.string() }).")
  }
  if (marksIn(annotationsOf(ast)).length > 0) throw mistake("has a FieldMarking as a whole; put it on the fields.")
  if (transformsWhole(declared)) throw mistake("is transformed as a whole; transform its fields one by one.")
  const required = option === "filters" && ast.propertySignatures.find(({ type }) => !SchemaAST.isOptional(type))
  if (required) throw mistake(`must all be optional, and "${String(required.name)}" is not; make it so.`)
  const fields = Object.fromEntries(
    ast.propertySignatures.map(({ name, type }) => [name, Schema.make<Schema.Top>(type)])
  )
  return { fields, parsers: [atFields(Object.keys(fields), parse)] }
}

export const parametersOf = (draft: Draft): Parameters => ({
  reads: namedOf(draft, "reads"),
  shapes: namedOf(draft, "shapes"),
  filters: namedOf(draft, "filters")
})
