import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as SchemaIssue from "effect/SchemaIssue"
import * as SchemaParser from "effect/SchemaParser"
import { DeclarationError, type Issue, Presenter, type Refusal, ServiceValidationError } from "effect-spec-agents"

// How the three schemas of an Rpc or a Tool become a spec's reads, presenter and errors.

export interface Payload {
  readonly reads: Schema.Struct.Fields
  /** Gives what the handler takes. Reads are fields alone, so this is where checks on the whole are asked. */
  readonly from: (args: object) => Effect.Effect<unknown, ServiceValidationError>
}

const formatIssues = SchemaIssue.makeFormatterStandardSchemaV1()

const invalid = (issue: SchemaIssue.Issue) =>
  new ServiceValidationError({
    issues: formatIssues(issue).issues.map(({ path = [], message }) => ({
      path: path as Issue["path"],
      code: "invalid_value",
      message
    }))
  })

const isEmptyRecord = (ast: SchemaAST.AST) =>
  SchemaAST.isObjects(ast) &&
  ast.propertySignatures.length === 0 &&
  ast.indexSignatures.every(({ type }) => SchemaAST.isNever(type))

export const payloadOf = (name: string, schema: Schema.Top): Payload => {
  if (SchemaAST.isVoid(schema.ast)) return { reads: {}, from: () => Effect.void }
  if (Predicate.hasProperty(schema, "fields")) {
    const isClass = SchemaAST.isDeclaration(schema.ast)
    const make = isClass
      ? (args: object) => schema.makeEffect(args)
      : SchemaParser.decodeUnknownEffect(Schema.toType(schema))
    return { reads: schema.fields as Schema.Struct.Fields, from: (args) => Effect.mapError(make(args), invalid) }
  }
  if (isEmptyRecord(schema.ast)) return { reads: {}, from: Effect.succeed }
  throw new DeclarationError(name, "a spec takes named arguments; make its input a Schema.Struct or a Schema.Class.")
}

/** A handler's result, boxed so that no selector takes `null` or an `Option` for a row that was not found. */
export interface Box {
  readonly value: unknown
}

const isObject = (ast: SchemaAST.AST): boolean =>
  SchemaAST.isSuspend(ast)
    ? isObject(ast.thunk())
    : SchemaAST.isUnion(ast)
      ? ast.types.every(isObject)
      : SchemaAST.isObjects(ast)

export const presenterOf = (name: string, success: Schema.Top): Presenter.Presenter<Box, Schema.Top> => {
  if (SchemaAST.isUnknown(success.ast) || SchemaAST.isAny(success.ast)) {
    throw new DeclarationError(name, "its success lets anything leave; give it a Schema that names what may.")
  }
  if (SchemaAST.isVoid(success.ast)) return Presenter.make(Schema.Struct({}), () => ({}))
  return isObject(SchemaAST.toEncoded(success.ast))
    ? Presenter.make(success, ({ value }: Box) => Effect.succeed(value))
    : Presenter.make(Schema.Struct({ value: success }), (box: Box) => box)
}

const isErrorClass = (schema: unknown): schema is Refusal.ErrorClass =>
  Predicate.hasProperty(schema, "prototype") &&
  schema.prototype instanceof Error &&
  Predicate.hasProperty(schema, "fields") &&
  Predicate.hasProperty(schema.fields, "_tag")

export const errorsOf = (name: string, failure: Schema.Top): ReadonlyArray<Refusal.ErrorClass> => {
  if (SchemaAST.isNever(failure.ast)) return []
  if (isErrorClass(failure)) return [failure]
  if (Predicate.hasProperty(failure, "members")) {
    return (failure.members as ReadonlyArray<Schema.Top>).flatMap((member) => errorsOf(name, member))
  }
  throw new DeclarationError(
    name,
    "one of its errors has no class to take a code from; make each a Schema.TaggedError, and join them with Schema.Union."
  )
}
