import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Standard } from "../../AnySchema.ts"
import { DeclarationError } from "../../Errors.ts"
import { type Direction, UnfitSchema } from "../schema/keywords.ts"
import { describe } from "./description.ts"
import { outlineOf } from "./outline.ts"
import { type Parse, parserOf } from "./parsing.ts"

/** Whether this is a schema of zod, Valibot, ArkType or the like, and not Effect's. */
export const isStandard = (schema: unknown): schema is Standard =>
  Predicate.hasProperty(schema, "~standard") && !Schema.isSchema(schema)

/** A Standard Schema as the kernel serves it. Its outline is read and projected like any Schema. */
export interface Adapted {
  readonly outline: Schema.Codec<unknown, unknown>
  readonly parse: Parse
}

/** Adapts a Standard Schema, or throws a `DeclarationError` that names `subject` and the cure. */
export const adapt = (subject: string, schema: Standard, direction: Direction): Adapted => {
  try {
    return { outline: outlineOf(describe(schema, direction), direction), parse: parserOf(schema) }
  } catch (error) {
    throw error instanceof UnfitSchema ? new DeclarationError(subject, error.message) : error
  }
}

/** An output schema of any library: the Schema that picks what leaves, and what a value goes through before it. */
export const adaptOutput = (
  subject: string,
  schema: Schema.Constraint | Standard
): { readonly output: Schema.Constraint; readonly prepare: (value: unknown) => Effect.Effect<unknown> } => {
  if (!isStandard(schema)) return { output: schema, prepare: Effect.succeed }
  const { outline, parse } = adapt(subject, schema, "output")
  return {
    output: outline,
    prepare: (value) =>
      Effect.flatMap(parse(value), ({ value, issues }) => {
        const faults = issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("; ")
        return faults
          ? Effect.die(new RangeError(`${subject}: the output does not fit its schema. ${faults}`))
          : Effect.succeed(value)
      })
  }
}
