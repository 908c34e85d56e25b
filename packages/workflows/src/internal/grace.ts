import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"

/** The time that a step has left once it is interrupted. There is none unless its execution goes on elsewhere. */
export const Grace: Context.Reference<Effect.Effect<void>> = Context.Reference<Effect.Effect<void>>(
  "effect-spec-agents/WorkflowGrace",
  { defaultValue: () => Effect.void }
)

/** Lets work that is interrupted go on for its `Grace`, since a step that is cut off is done again. */
export const withGrace = <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.acquireUseRelease(Effect.forkChild(Effect.interruptible(work)), Fiber.join, (fiber) =>
    Grace.use((grace) => Effect.raceFirst(Effect.interruptible(Fiber.await(fiber)), Effect.interruptible(grace))).pipe(
      Effect.when(Effect.sync(() => fiber.pollUnsafe() === undefined)),
      Effect.andThen(Fiber.interrupt(fiber))
    )
  )
