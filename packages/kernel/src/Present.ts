import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { CallContext } from "./CallContext.ts"
import { presenterOf } from "./internal/declaration/presenterOf.ts"
import type { AnySchema } from "./AnySchema.ts"
import { currentCaller } from "./internal/dispatch/caller.ts"
import { adaptOutput } from "./internal/standard/adapter.ts"
import * as Output from "./Output.ts"
import type * as Presenter from "./Presenter.ts"

type ShapesArgument<P> = unknown extends Presenter.ShapesOf<P> ? [shapes?: object] : [shapes: Presenter.ShapesOf<P>]
type Presented<P> = Effect.Effect<Schema.JsonObject, never, Exclude<Presenter.ServicesOf<P>, CallContext>>

const compile = (schema: AnySchema) => {
  const { output, prepare } = adaptOutput("present", schema)
  const { encode } = Output.make("present", output)
  return (value: unknown, audience: Output.Audience) =>
    Effect.flatMap(prepare(value), (ready) => encode(ready, audience))
}

const encoders = new WeakMap<AnySchema, ReturnType<typeof compile>>()

/** Presents a row outside a spec, as the current principal in this audience may see it. */
export const presentForAudience = <P extends Presenter.Any>(
  presenter: P,
  row: Presenter.RowOf<P>,
  audience: Output.Audience,
  ...[shapes]: ShapesArgument<P>
): Presented<P> =>
  Effect.flatMap(currentCaller("present"), (caller) => {
    const { output: schema, mapRows } = presenterOf(presenter)
    const encode = encoders.get(schema) ?? encoders.set(schema, compile(schema)).get(schema)!
    return mapRows([row], { ...caller, shapes: (shapes ?? {}) as Presenter.ShapesOf<P> }).pipe(
      Effect.flatMap(([value]) => encode(value, audience)),
      Effect.provideService(CallContext, caller.call),
      Effect.orDie
    )
  }) as Presented<P>

/** Presents a row as an HTTP client would see it. */
export const present = <P extends Presenter.Any>(
  presenter: P,
  row: Presenter.RowOf<P>,
  ...shapes: ShapesArgument<P>
): Presented<P> => presentForAudience(presenter, row, "client", ...shapes)
