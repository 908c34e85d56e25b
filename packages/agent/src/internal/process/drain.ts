import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { StoreError } from "../../records/Scoped.ts"

const batch = 16

/** Work that the store hands out for a while. What is not finished by then is handed out again. */
export interface Backlog<A, R> {
  readonly take: (limit: number, now: number) => Effect.Effect<ReadonlyArray<A>, StoreError, R>
  readonly handle: (item: A) => Effect.Effect<void, StoreError, R>
}

/** Works off a backlog, and looks again each second. All of a batch begin at once, so that none runs out of time unbegun. */
export const drain = <A, R>(trouble: string, { take, handle }: Backlog<A, R>): Effect.Effect<never, never, R> => {
  const warn = ({ message }: StoreError) => Effect.logWarning(`${trouble} just now. ${message}`)
  return Clock.currentTimeMillis.pipe(
    Effect.flatMap((now) => take(batch, now)),
    Effect.flatMap(Effect.forEach((item) => Effect.catch(handle(item), warn), { concurrency: "unbounded" })),
    Effect.repeat({ until: ({ length }) => length < batch }),
    Effect.catch(warn),
    Effect.andThen(Effect.sleep("1 second")),
    Effect.forever
  )
}
