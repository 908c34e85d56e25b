import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type { RunLimits } from "../../RunLimits.ts"
import type { Journal } from "./journal.ts"
import { CurrentLineage } from "./lineage.ts"

// A served run stops between two steps, where nothing is lost or in doubt: at its deadline, or when its server stops.

export interface Halt {
  readonly runId: string
  /** No model call begins from this time on. */
  at: number
  /** However short the deadline, each request takes one step. */
  hasWorked: boolean
  readonly reached: Deferred.Deferred<void>
}

const CurrentHalt = Context.Reference<Halt | undefined>("effect-spec-agents/Halt", { defaultValue: () => undefined })

/** A sub-run stops with its outermost run. A run that a tool has started by hand is part of that tool's call. */
export const haltOf = (runId: string, context: Context.Context<never>): Halt | undefined => {
  const [halt, lineage] = [Context.get(context, CurrentHalt), Context.get(context, CurrentLineage)]
  return halt?.runId === (lineage?.runId === runId ? lineage.rootRunId : runId) ? halt : undefined
}

/** Makes a model call, unless it is time to stop. */
export const unlessHalted = <A, E>(halt: Halt, isStep: boolean, call: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) =>
    halt.hasWorked && now >= halt.at
      ? Effect.andThen(Deferred.succeed(halt.reached, undefined), Effect.never)
      : Effect.tap(
          call,
          Effect.sync(() => (halt.hasWorked ||= isStep))
        )
  )

/** Interrupts the work at its deadline. If interrupted itself, it first lets the step finish, unless `isCancelled`. */
export const untilHalted = Effect.fnUntraced(function* <A, E, R>(
  work: Effect.Effect<A, E, R>,
  { run }: Journal,
  { deadline, shutdownGrace }: RunLimits,
  isCancelled: () => boolean
): Effect.fn.Return<A, E, R> {
  const at = (yield* Clock.currentTimeMillis) + Duration.toMillis(deadline ?? Duration.infinity)
  const halt: Halt = { runId: run.id, at, hasWorked: false, reached: Deferred.makeUnsafe() }
  const stopped = Effect.andThen(Deferred.await(halt.reached), Effect.interrupt)
  const fiber = yield* Effect.forkChild(Effect.raceFirst(Effect.provideService(work, CurrentHalt, halt), stopped))
  const exit = yield* Effect.exit(Effect.interruptible(Fiber.await(fiber)))
  if (Exit.isFailure(exit) && !isCancelled()) {
    Object.assign(halt, { at: 0, hasWorked: true })
    yield* Effect.timeoutOption(Fiber.await(fiber), shutdownGrace).pipe(Effect.forkChild, Effect.flatMap(Fiber.await))
  }
  yield* Fiber.interrupt(fiber)
  return yield* Fiber.join(fiber)
})
