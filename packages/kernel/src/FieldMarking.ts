import * as Schema from "effect/Schema"
import { DeclarationError } from "./Errors.ts"
import { annotated, type FieldCheck, formatting, type Mark } from "./internal/schema/marks.ts"
import { metadataOf } from "./internal/standard/metadata.ts"
import type { PermissionCheck } from "./Permission.ts"

/**
 * Agents and MCP clients never see the field.
 *
 * ```ts
 * const CustomerOut = Schema.Struct({ name: Schema.String, email: FieldMarking.hidden(Schema.String) })
 * ```
 */
export const hidden = <S extends Schema.Top>(schema: S): S["Rebuild"] => annotated(schema, { kind: "hidden" })

/**
 * An id that an agent should pass back unchanged.
 *
 * ```ts
 * const OrderOut = Schema.Struct({ id: FieldMarking.handle(Schema.String), status: Schema.String })
 * ```
 */
export const handle = <S extends Schema.Top>(schema: S): S["Rebuild"] => annotated(schema, { kind: "handle" })

/**
 * The name by which people know the row.
 *
 * ```ts
 * const ProjectOut = Schema.Struct({ id: Schema.String, title: FieldMarking.label(Schema.String) })
 * ```
 */
export const label = <S extends Schema.Top>(schema: S): S["Rebuild"] => annotated(schema, { kind: "label" })

/**
 * Text that a third party may have written. Once a model has been sent any, its writes wait for a person.
 *
 * ```ts
 * const TicketOut = Schema.Struct({ id: Schema.String, body: FieldMarking.untrusted(Schema.String) })
 * ```
 */
export const untrusted = <S extends Schema.Top>(schema: S): S["Rebuild"] => annotated(schema, { kind: "untrusted" })

/** Free text that an agent with `trust: "strict"` may read as the app's own. */
export const trusted = <S extends Schema.Top>(schema: S): S["Rebuild"] => annotated(schema, { kind: "trusted" })

/**
 * An argument that no log, span, audit record or error may show. A `Schema.Redacted` is one without this.
 *
 * ```ts
 * const reads = { card: Schema.String, pin: FieldMarking.secret(Schema.String) }
 * ```
 */
export const secret = <S extends Schema.Top>(schema: S): S["Rebuild"] => annotated(schema, { kind: "secret" })

/**
 * Agents and MCP clients see this text in place of the value.
 *
 * ```ts
 * const Cents = Schema.Int.pipe(FieldMarking.format((cents) => `$${(cents / 100).toFixed(2)}`))
 * ```
 */
export const format =
  <S extends Schema.Top & { readonly DecodingServices: never }>(formatter: (value: S["Type"]) => string) =>
  (schema: S): S["Rebuild"] =>
    annotated(schema, formatting(schema, formatter))

/** A field that only some principals see. It is optional in the output, and presenting it needs the check's services. */
export type Limited<S extends Schema.Top, R> = Schema.optionalKey<
  Schema.middlewareEncoding<S, S["EncodingServices"] | R>
>

const limiting = (
  check: PermissionCheck<unknown, unknown, unknown, unknown>
): Mark & { readonly kind: "visibleTo" } => {
  if (check.needsInstance) {
    throw new DeclarationError(
      "FieldMarking.visibleTo",
      "the check looks at a row; give it one made by Permission.make."
    )
  }
  return { kind: "visibleTo", check: check as FieldCheck }
}

/**
 * On every surface, only principals who pass the check see the field.
 *
 * ```ts
 * const OrderOut = Schema.Struct({ fraudScore: Schema.Number.pipe(FieldMarking.visibleTo(IsStaff)) })
 * ```
 */
export const visibleTo =
  <E, R>(check: PermissionCheck<unknown, unknown, E, R>) =>
  <S extends Schema.Top>(schema: S): Limited<S, R> =>
    Schema.optionalKey(annotated(schema, limiting(check))) as unknown as Limited<S, R>

const plain = ["hidden", "handle", "label", "secret", "untrusted", "trusted"] as const

/**
 * A marking as metadata, for a field of zod, Valibot or ArkType.
 *
 * ```ts
 * z.object({
 *   id: z.string().meta(FieldMarking.meta("handle")),
 *   total: z.int().meta(FieldMarking.meta({ format: toDollars }))
 * })
 * ```
 */
export const meta = (
  marking:
    | (typeof plain)[number]
    | { readonly format: (value: never) => string; readonly visibleTo?: never }
    | { readonly visibleTo: PermissionCheck<unknown, unknown, unknown>; readonly format?: never }
): Readonly<Record<`x-${string}`, true>> => {
  if (typeof marking === "string" ? !plain.includes(marking) : !marking.format === !marking.visibleTo) {
    throw new DeclarationError(
      "FieldMarking.meta",
      `give it one of "${plain.join('", "')}", { format } or { visibleTo }.`
    )
  }
  if (typeof marking === "string") return metadataOf({ kind: marking })
  return metadataOf(marking.visibleTo ? limiting(marking.visibleTo) : { kind: "format", formatter: marking.format })
}
