import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"

/**
 * As `Effect.raceFirst`, with the work run in `context`. The rival is made only once the work has to wait, so work that
 * never does pays for no race and no timer.
 */
export const raceIfWaiting = <A, E, B, E2, R>(
  context: Context.Context<R>,
  work: Effect.Effect<A, E, R>,
  rival: () => Effect.Effect<B, E2>
): Effect.Effect<A | B, E | E2> =>
  Effect.uninterruptibleMask((restore): Effect.Effect<A | B, E | E2> => {
    const fiber = Effect.runForkWith(context)(work)
    return (
      fiber.pollUnsafe() ??
      Effect.ensuring(restore(Effect.raceFirst(Fiber.join(fiber), Effect.suspend(rival))), Fiber.interrupt(fiber))
    )
  })
