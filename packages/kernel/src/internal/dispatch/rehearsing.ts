import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { DeclarationError } from "../../Errors.ts"
import type { Transactions } from "../../Transactor.ts"

/** The connection of the rehearsal under way. */
export const Rehearsing: Context.Reference<object | undefined> = Context.Reference<object | undefined>(
  "effect-spec-agents/Rehearsing",
  { defaultValue: () => undefined }
)

export const cannotRehearse = (name: string): Effect.Effect<never> =>
  Effect.die(
    new DeclarationError(
      name,
      "a rehearsal could not roll it back; rehearse only atomic service specs, all on one Transactor with transactions."
    )
  )

class Undo<A> {
  readonly value: A
  constructor(value: A) {
    this.value = value
  }
}

/** Runs the effect in a transaction that is rolled back: the rehearsal's under way, or else a new one. */
export const rolledBack = <A, E, R>(
  name: string,
  { connection, transact }: Transactions,
  effect: Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> =>
  Effect.flatMap(Rehearsing, (outer) => {
    if (connection === undefined || (outer && outer !== connection)) return cannotRehearse(name)
    if (outer) return effect
    return transact(Effect.flatMap(effect, (value) => Effect.fail(new Undo(value)))).pipe(
      Effect.catch((error) => (error instanceof Undo ? Effect.succeed(error.value as A) : Effect.fail(error as E))),
      Effect.provideService(Rehearsing, connection)
    )
  })
