import * as Effect from "effect/Effect"
import type { Any, Presenter, RowOf, SchemaOf, ServicesOf, ShapesOf } from "../../Presenter.ts"

/** The presenter that a bare Schema stands for. */
export const presenterOf = <P extends Any>(
  presenter: P
): Presenter<RowOf<P>, SchemaOf<P>, ShapesOf<P>, ServicesOf<P>> =>
  ("mapRows" in presenter ? presenter : { output: presenter, mapRows: Effect.succeed }) as never
