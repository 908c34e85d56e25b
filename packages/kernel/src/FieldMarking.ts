import * as Schema from "effect/Schema"
import { DeclarationError } from "./Errors.ts"
import { type FieldCheck, type Mark, markKey } from "./internal/schema/marks.ts"
import type { PermissionCheck } from "./Permission.ts"

// Both sides are annotated, since a schema that wraps this one may keep only one of them.
const mark = <S extends Schema.Top>(schema: S, value: Mark): S["Rebuild"] => {
  const annotations = { [markKey()]: value }
  return Schema.annotateEncoded(annotations)(schema).annotate(annotations) as S["Rebuild"]
}

/** Agents and MCP clients never see the field. */
export const hidden = <S extends Schema.Top>(schema: S): S["Rebuild"] => mark(schema, { kind: "hidden" })

/** An id that an agent should pass back unchanged. */
export const handle = <S extends Schema.Top>(schema: S): S["Rebuild"] => mark(schema, { kind: "handle" })

/** The name by which people know the row. */
export const label = <S extends Schema.Top>(schema: S): S["Rebuild"] => mark(schema, { kind: "label" })

/** An argument that no log, span, audit record or error may show. A `Schema.Redacted` is one without this. */
export const secret = <S extends Schema.Top>(schema: S): S["Rebuild"] => mark(schema, { kind: "secret" })

/** Agents and MCP clients see this text in place of the value: `Cents.pipe(FieldMarking.format(toDollars))`. */
export const format =
  <S extends Schema.Top & { readonly DecodingServices: never }>(formatter: (value: S["Type"]) => string) =>
  (schema: S): S["Rebuild"] => {
    const decode = Schema.decodeUnknownSync(Schema.toCodecJson(schema))
    return mark(schema, { kind: "format", format: (json) => formatter(decode(json)) })
  }

/** A field that only some principals see. It is optional in the output, and presenting it needs the check's services. */
export type Limited<S extends Schema.Top, R> = Schema.optionalKey<
  Schema.middlewareEncoding<S, S["EncodingServices"] | R>
>

/** On every surface, only principals who pass the check see the field. */
export const visibleTo =
  <E, R>(check: PermissionCheck<unknown, unknown, E, R>) =>
  <S extends Schema.Top>(schema: S): Limited<S, R> => {
    if (check.needsInstance) {
      throw new DeclarationError(
        "FieldMarking.visibleTo",
        "the check looks at a row; give it one made by Permission.make."
      )
    }
    return Schema.optionalKey(mark(schema, { kind: "visibleTo", check: check as FieldCheck })) as unknown as Limited<
      S,
      R
    >
  }
