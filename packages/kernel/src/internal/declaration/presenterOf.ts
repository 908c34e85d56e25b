import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Any, Presenter, RowOf, SchemaOf, ServicesOf, ShapesOf } from "../../Presenter.ts"
import { adaptOutput, isStandard } from "../standard/adapter.ts"

/** The presenter that a bare Schema stands for. */
export const presenterOf = <P extends Any>(
  presenter: P
): Presenter<RowOf<P>, SchemaOf<P>, ShapesOf<P>, ServicesOf<P>> =>
  ("mapRows" in presenter ? presenter : { output: presenter, mapRows: Effect.succeed }) as never

/** A presenter whose output is an Effect Schema, whatever library it was declared with. */
export type Presenting = Presenter<unknown, Schema.Constraint>

export const presentingOf = (subject: string, declared: Any): Presenting => {
  const presenter = presenterOf(declared) as Presenting
  if (!isStandard(presenter.output)) return presenter
  const { output, prepare } = adaptOutput(subject, presenter.output)
  return { output, mapRows: (rows, input) => Effect.flatMap(presenter.mapRows(rows, input), Effect.forEach(prepare)) }
}
