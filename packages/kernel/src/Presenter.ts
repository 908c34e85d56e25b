import * as Effect from "effect/Effect"
import type { SqlError } from "effect/sql/SqlError"
import type { Caller } from "./CallContext.ts"
import type { AnySchema, SchemaServices, SourceOf } from "./AnySchema.ts"
import type { KernelError } from "./Errors.ts"
import { attempt, type Outcome } from "./internal/dispatch/outcome.ts"

/** What a presenter sees beside the row. */
export interface PresenterInput<Shapes = unknown> extends Caller {
  /** The spec's `shapes`, decoded. */
  readonly shapes: Shapes
}

/** An output schema, and how rows become its values. A bare Schema serves where rows already fit it. */
export interface Presenter<in Row, out S extends AnySchema, in Shapes = unknown, out R = never> {
  readonly output: S
  readonly mapRows: (
    rows: ReadonlyArray<Row>,
    input: PresenterInput<Shapes>
  ) => Effect.Effect<ReadonlyArray<unknown>, KernelError | SqlError, R>
}

/** A presenter or a Schema, for a spec with these shapes. */
export type Any<Shapes = never> = AnySchema | Presenter<never, AnySchema, Shapes, unknown>

export type SchemaOf<P> = P extends AnySchema ? P : P extends { readonly output: infer S extends AnySchema } ? S : never
export type RowOf<P> = P extends AnySchema
  ? SourceOf<P>
  : P extends Presenter<infer Row, AnySchema, never, unknown>
    ? Row
    : never
export type ShapesOf<P> = P extends Presenter<never, AnySchema, infer Shapes, unknown> ? Shapes : unknown
export type ServicesOf<P> =
  | SchemaServices<SchemaOf<P>>
  | (P extends Presenter<never, AnySchema, never, infer R> ? R : never)

/**
 * Maps all the rows of a page at once, so that lookups can be batched. It must give one value per row, in order.
 *
 * ```ts
 * const OrderOut = Presenter.batch(Schema.Struct({ buyer: Schema.String }), async (orders: ReadonlyArray<Order>) => {
 *   const names = await namesById(orders.map(({ buyerId }) => buyerId))
 *   return orders.map(({ buyerId }) => ({ buyer: names[buyerId] }))
 * })
 * ```
 */
export const batch = <S extends AnySchema, Row, Shapes = unknown, R = never>(
  output: S,
  map: (
    rows: ReadonlyArray<Row>,
    input: PresenterInput<Shapes>
  ) => Outcome<ReadonlyArray<SourceOf<NoInfer<S>>>, KernelError | SqlError, R>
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

/**
 * Says what a caller sees of a row. `map` runs on each row, and then only the fields that the schema names leave.
 *
 * ```ts
 * const OrderOut = Presenter.make(
 *   Schema.Struct({ id: Schema.String, dollars: Schema.Number }),
 *   (order: { id: string; cents: number }) => ({ id: order.id, dollars: order.cents / 100 })
 * )
 * ```
 */
export const make = <S extends AnySchema, Row, Shapes = unknown, R = never>(
  output: S,
  map: (row: Row, input: PresenterInput<Shapes>) => Outcome<SourceOf<NoInfer<S>>, KernelError | SqlError, R>
): Presenter<Row, S, Shapes, R> => ({
  output,
  mapRows: (rows, input) => Effect.forEach(rows, (row) => attempt(() => map(row, input)))
})
