import type * as Schema from "effect/Schema"
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "effect/StandardSchema"

/** A schema of zod, Valibot, ArkType or any library that implements Standard Schema and Standard JSON Schema. */
export interface Standard<Input = unknown, Output = unknown> {
  readonly "~standard": StandardSchemaV1.Props<Input, Output> & StandardJSONSchemaV1.Props<Input, Output>
}

/** A schema of Effect or of another library. */
export type AnySchema = Schema.Constraint | Standard

/** The value that a schema gives. */
export type TypeOf<S> = S extends Schema.Constraint
  ? S["Type"]
  : S extends Standard
    ? StandardSchemaV1.InferOutput<S>
    : S extends Schema.Struct.Fields
      ? Schema.Struct.Type<S>
      : never

/** The value that an output schema takes. A Standard Schema parses it before it leaves. */
export type SourceOf<S> = S extends Schema.Constraint
  ? S["Type"]
  : S extends Standard
    ? StandardSchemaV1.InferInput<S>
    : never

export type SchemaServices<S> = S extends Schema.Constraint
  ? S["DecodingServices" | "EncodingServices"]
  : S extends Standard
    ? never
    : S extends Schema.Struct.Fields
      ? Schema.Struct.DecodingServices<S> | Schema.Struct.EncodingServices<S>
      : never
