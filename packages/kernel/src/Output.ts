import * as Effect from "effect/Effect"
import type { JsonSchema } from "effect/JsonSchema"
import * as Schema from "effect/Schema"
import * as SchemaJITCompiler from "effect/schema/SchemaJITCompiler"
import * as SchemaAST from "effect/SchemaAST"
import * as SchemaParser from "effect/SchemaParser"
import { DeclarationError } from "./Errors.ts"
import { currentCaller, passes } from "./internal/dispatch/caller.ts"
import { toJsonSchema } from "./internal/schema/jsonSchema.ts"
import { allMarks, type FieldCheck, type Mark } from "./internal/schema/marks.ts"
import { isPlain } from "./internal/schema/plain.ts"
import { makeProjection } from "./internal/schema/projection.ts"
import { redact, type Redaction } from "./internal/schema/redaction.ts"
import { alternatives, fieldMarks, marksWithin, type Shape, within } from "./internal/schema/shape.ts"
import { shapeOf } from "./internal/schema/shapeOf.ts"
import { type UntrustedIn, untrustedIn } from "./internal/schema/untrusted.ts"

/** Who reads the output. `agent` is agents and MCP; `client` is everything else. */
export type Audience = "client" | "agent"

/** An output schema, compiled into an allow-list for each audience. */
export interface Output<A, R = never> {
  readonly jsonSchema: Readonly<Record<Audience, JsonSchema>>
  /** The names of the fields marked as handles, as labels and as untrusted. */
  readonly marked: Readonly<Record<"handle" | "label" | "untrusted", ReadonlyArray<string>>>
  readonly untrustedIn: UntrustedIn
  /** The JSON that the current principal, in this audience, may see. A value that does not fit is a defect. */
  readonly encode: (value: A, audience: Audience) => Effect.Effect<Schema.JsonObject, never, R>
  /** The `client` audience's JSON with every field that anyone may see. Show it only through `unseal`. */
  readonly seal: (value: A) => Effect.Effect<Schema.JsonObject, never, R>
  /** The part of that JSON which the current principal may see. */
  readonly unseal: (sealed: Schema.JsonObject) => Effect.Effect<Schema.JsonObject, never, R>
  /** Divides the `agent` audience's JSON, as anyone was given it, by what the current principal may see. */
  readonly redact: (output: Schema.Json) => Effect.Effect<Redaction, never, R>
  /** Reads back the `client` audience's JSON that `encode` gave. */
  readonly decode: (json: Schema.JsonObject) => Effect.Effect<A, never, R>
  /** The same for JSON from another process, which may not fit. */
  readonly parse: (json: unknown) => Effect.Effect<A, Schema.SchemaError, R>
}

const withoutUndefined = (value: unknown, depth = 0): unknown => {
  if (depth > 64) return value
  if (Array.isArray(value)) return value.map((item) => withoutUndefined(item, depth + 1))
  if (!isPlain(value)) return value
  const entries = Object.entries(value).filter(([, item]) => item !== undefined)
  return Object.fromEntries(entries.map(([key, item]) => [key, withoutUndefined(item, depth + 1)]))
}

const validate = (subject: string, root: Shape, ast: SchemaAST.AST): void => {
  const refuse = (problem: string) => {
    throw new DeclarationError(subject, problem)
  }
  if (!alternatives(root).every(({ kind }) => kind === "object")) {
    refuse("the output must be an object; wrap it, as in Schema.Struct({ value: ... }) or z.object({ value: ... }).")
  }
  if (
    alternatives(root)
      .concat(root)
      .some(({ marks }) => marks.length > 0)
  ) {
    refuse("a FieldMarking is on the output as a whole; put it on a field.")
  }
  const limits = (marks: ReadonlyArray<Mark>) => marks.some(({ kind }) => kind === "visibleTo")
  for (const shape of within(root, true)) {
    const fields = shape.kind === "object" ? [...shape.fields] : []
    const [required] = fields.find(([, field]) => !field.optional && limits(fieldMarks(field.shape))) ?? []
    if (required) refuse(`"${required}" is required, yet only some may see it; apply FieldMarking.visibleTo last.`)
    const inner = marksWithin(shape).filter((mark) => !shape.marks.includes(mark))
    if (shape.marks.some(({ kind }) => kind === "format") && limits(inner)) {
      refuse("a formatter would see a field that is limited by visibleTo; format the fields one by one.")
    }
  }
  const reached = new Set(marksWithin(root))
  if ([...allMarks(ast)].some((mark) => !reached.has(mark))) {
    refuse("a FieldMarking is lost in a transformation; mark the field in the schema that is encoded to.")
  }
}

/** Compiles an output schema, whose root must be an object. */
export const make = <S extends Schema.Constraint>(
  subject: string,
  schema: S
): Output<S["Type"], S["EncodingServices"] | S["DecodingServices"]> => {
  const codec = Schema.toCodecJson(schema)
  const root = shapeOf(subject, codec, "output")
  validate(subject, root, schema.ast)
  SchemaJITCompiler.enable(SchemaAST.flip(codec.ast))
  const [encodeJson, decodeJson] = [SchemaParser.encodeUnknownEffect(codec), Schema.decodeUnknownEffect(codec)]
  const projections = { client: makeProjection(root, false), agent: makeProjection(root, true) }

  const checks = [...new Set(marksWithin(root).flatMap((mark) => (mark.kind === "visibleTo" ? [mark.check] : [])))]
  const fields = within(root, true).flatMap((shape) => (shape.kind === "object" ? [...shape.fields] : []))
  const markedAs = (kind: string) => [
    ...new Set(
      fields.flatMap(([name, { shape }]) => {
        const kinds: ReadonlyArray<string> = fieldMarks(shape).map((mark) => mark.kind)
        return kinds.includes(kind) && !kinds.includes("hidden") ? [name] : []
      })
    )
  ]

  const passedChecks = (
    checks.length === 0
      ? Effect.succeed([])
      : Effect.flatMap(currentCaller(subject), (caller) => Effect.filter(checks, (check) => passes(check, caller)))
  ) as Effect.Effect<ReadonlyArray<FieldCheck>, unknown>

  // TypeScript takes a plain row for a Schema.Class, and `undefined` for an optional key. The encoder takes neither.
  const encodeLoosely = (value: unknown) =>
    Schema.toType(schema)
      .makeEffect(withoutUndefined(value) as never)
      .pipe(
        Effect.mapError((issue) => new Schema.SchemaError(issue)),
        Effect.flatMap(Schema.encodeUnknownEffect(codec))
      )

  const toJson = (value: unknown) => Effect.catch(encodeJson(value), () => encodeLoosely(value))
  const project = (encoded: ReturnType<typeof toJson>, audience: Audience, passing: typeof passedChecks) =>
    Effect.orDie(
      Effect.zipWith(encoded, passing, (json, passed) =>
        projections[audience](json, { passed: new Set(passed), formats: true })
      )
    ) as Effect.Effect<Schema.JsonObject>

  const isOwnJson = SchemaAST.toType(schema.ast) === codec.ast
  return {
    jsonSchema: { client: toJsonSchema(root, "client"), agent: toJsonSchema(root, "agent") },
    marked: {
      handle: markedAs("handle"),
      label: markedAs("label"),
      untrusted: markedAs("untrusted")
    },
    untrustedIn: untrustedIn(root),
    encode: (value, audience) => project(toJson(value), audience, passedChecks),
    seal: (value) => project(toJson(value), "client", Effect.succeed(checks)),
    unseal: (sealed) => project(Effect.succeed(sealed), "client", passedChecks),
    redact: (output) => Effect.map(Effect.orDie(passedChecks), (passed) => redact(root, output, passed)),
    parse: (json) => decodeJson(json),
    decode: (json) => (isOwnJson ? Effect.succeed(json) : Effect.orDie(decodeJson(json)))
  }
}
