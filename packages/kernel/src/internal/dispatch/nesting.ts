import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { DeclarationError } from "../../Errors.ts"
import type { Transactions } from "../../Transactor.ts"

// What a call knows of the call, plan or rehearsal that it is part of.

/** A transaction that may be run again, or rolled back and said to have changed nothing. */
export interface Enclosure {
  readonly connection: object
  readonly isRehearsal: boolean
}

export const Enclosure: Context.Reference<Enclosure | undefined> = Context.Reference<Enclosure | undefined>(
  "effect-spec-agents/Enclosure",
  { defaultValue: () => undefined }
)

/** The keys that the writes inside one try at the call with this `key` have taken. */
export interface NestedKeys {
  readonly key: string
  readonly taken: Set<string>
}

export const NestedKeys: Context.Reference<NestedKeys | undefined> = Context.Reference<NestedKeys | undefined>(
  "effect-spec-agents/NestedKeys",
  { defaultValue: () => undefined }
)

/** Makes each run of the effect one try at the call with this key. The writes that it dispatches get keys of their own. */
export const asOuterCall = <A, E, R>(key: string, effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.updateService(effect, NestedKeys, () => ({ key, taken: new Set<string>() }))

/** Marks the effect as the inside of one of these transactions. */
export const enclosed = <A, E, R>(
  { connection }: Transactions,
  effect: Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> =>
  connection ? Effect.updateService(effect, Enclosure, (outer) => outer ?? { connection, isRehearsal: false }) : effect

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
  Effect.flatMap(Enclosure, (outer) => {
    if (connection === undefined || (outer?.isRehearsal && outer.connection !== connection)) return cannotRehearse(name)
    if (outer?.isRehearsal) return effect
    return transact(Effect.flatMap(effect, (value) => Effect.fail(new Undo(value)))).pipe(
      Effect.catch((error) => (error instanceof Undo ? Effect.succeed(error.value) : Effect.fail(error))),
      Effect.provideService(Enclosure, { connection, isRehearsal: true })
    )
  })
