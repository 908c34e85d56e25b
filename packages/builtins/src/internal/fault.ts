import * as Effect from "effect/Effect"
import { ServiceValidationError } from "effect-spec-agents"

/** What is wrong with an argument. The parsers throw it from deep within. */
export class Fault extends Error {}

/** Runs a parser, and reports its `Fault` as an issue with the argument. */
export const blaming = <A>(argument: string, work: () => A): Effect.Effect<A, ServiceValidationError> =>
  Effect.catch(Effect.try({ try: work, catch: (error) => error }), (error) =>
    error instanceof Fault ? Effect.fail(ServiceValidationError.at([argument], error.message)) : Effect.die(error)
  )
