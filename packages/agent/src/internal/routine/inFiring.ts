import * as Context from "effect/Context"
import * as Effect from "effect/Effect"

// A run or execution that a routine started says so in its id. It thus stays a firing wherever and whenever it goes on.

const prefix = "routine-"

export const firingId = (unique: string): string => prefix + unique

/** Whether this is the work of a routine, at any depth. */
export const InFiring: Context.Reference<boolean> = Context.Reference<boolean>("effect-spec-agents/InFiring", {
  defaultValue: () => false
})

/** Goes around the work of the run or execution with this id. */
export const markIfFiring =
  (id: string) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    id.startsWith(prefix) ? Effect.provideService(work, InFiring, true) : work

/** The id of a new run or execution. What a firing starts is part of that firing. */
export const newWorkId: Effect.Effect<string> = InFiring.useSync((isIn) =>
  isIn ? firingId(crypto.randomUUID()) : crypto.randomUUID()
)
