import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { SqlError } from "effect/sql/SqlError"
import type { Caller } from "./CallContext.ts"
import type { KernelError } from "./Errors.ts"
import { attempt, type Outcome } from "./internal/dispatch/outcome.ts"

/** What a presenter sees beside the row. */
export interface PresenterInput<Shapes = unknown> extends Caller {
  /** The spec's `shapes`, decoded. */
  readonly shapes: Shapes
}

/** An output schema, and how rows become its values. A bare Schema serves where rows already fit it. */
export interface Presenter<in Row, out S extends Schema.Constraint, in Shapes = unknown, out R = never> {
  readonly output: S
  readonly mapRows: (
    rows: ReadonlyArray<Row>,
    input: PresenterInput<Shapes>
  ) => Effect.Effect<ReadonlyArray<S["Type"]>, KernelError | SqlError, R>
}

/** A presenter or a Schema, for a spec with these shapes. */
export type Any<Shapes = never> = Schema.Constraint | Presenter<never, Schema.Constraint, Shapes, unknown>

export type SchemaOf<P> = P extends Schema.Constraint
  ? P
  : P extends { readonly output: infer S extends Schema.Constraint }
    ? S
    : never
export type RowOf<P> = P extends Schema.Constraint
  ? P["Type"]
  : P extends Presenter<infer Row, Schema.Constraint, never, unknown>
    ? Row
    : never
export type ShapesOf<P> = P extends Presenter<never, Schema.Constraint, infer Shapes, unknown> ? Shapes : unknown
export type ServicesOf<P> =
  | SchemaOf<P>["EncodingServices" | "DecodingServices"]
  | (P extends Presenter<never, Schema.Constraint, never, infer R> ? R : never)

/** Maps all the rows of a page at once, so that lookups can be batched. It must give one value per row, in order. */
export const batch = <S extends Schema.Constraint, Row, Shapes = unknown, R = never>(
  output: S,
  map: (
    rows: ReadonlyArray<Row>,
    input: PresenterInput<Shapes>
  ) => Outcome<ReadonlyArray<NoInfer<S>["Type"]>, KernelError | SqlError, R>
): Presenter<Row, S, Shapes, R> => ({
  output,
  mapRows: (rows, input) =>
    Effect.tap(
      attempt(() => map(rows, input)),
      (values) =>
        values.length === rows.length
          ? Effect.void
          : Effect.die(new RangeError(`A batch presenter gave ${values.length} values for ${rows.length} rows.`))
    )
})

/** Maps each row before the schema picks its fields. */
export const make = <S extends Schema.Constraint, Row, Shapes = unknown, R = never>(
  output: S,
  map: (row: Row, input: PresenterInput<Shapes>) => Outcome<NoInfer<S>["Type"], KernelError | SqlError, R>
): Presenter<Row, S, Shapes, R> => ({
  output,
  mapRows: (rows, input) => Effect.forEach(rows, (row) => attempt(() => map(row, input)))
})
