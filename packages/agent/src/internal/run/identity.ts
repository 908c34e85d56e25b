import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { CurrentPrincipal, NotPermitted } from "effect-spec-agents"
import { digestOf } from "#kernel"
import type { Master } from "../../records/Records.ts"
import { currentOwner } from "../../records/Scoped.ts"

/** What tells a repeated start of a run from a new one: a caller's `Idempotency-Key`, or the id that the run gets. */
export type Identity =
  | { readonly key: string; readonly id?: never; readonly master?: never }
  | { readonly id: string; readonly key?: never; readonly master?: Master }

export const CurrentIdentity: Context.Reference<Identity | undefined> = Context.Reference<Identity | undefined>(
  "effect-spec-agents/RunIdentity",
  { defaultValue: () => undefined }
)

/** The id that a run of the principal's has or will have, and a way to start it. */
export interface Named {
  readonly runId: string
  /** While that run is stored, starting it again gets the first answer. */
  readonly once: <A, E, R>(start: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
}

export const identify = (
  name: ReadonlyArray<string>,
  master?: Master
): Effect.Effect<Named, NotPermitted, CurrentPrincipal> =>
  Effect.map(
    Effect.flatMap(currentOwner, (owner) => digestOf(owner, name)),
    (digest): Named => {
      const id = digest.slice(0, 32)
      return { runId: id, once: Effect.provideService(CurrentIdentity, { id, ...(master && { master }) }) }
    }
  )

/** The run of this name within a larger piece of work. Only its `once` resumes it. */
export const partOf = (master: Master, name: string): Effect.Effect<Named, NotPermitted, CurrentPrincipal> =>
  identify([master.kind, master.id, name], master)
