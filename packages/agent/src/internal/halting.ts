import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import type { Capability } from "../Capability.ts"
import type { RunLimits } from "../RunLimits.ts"
import type { Blueprint } from "./blueprint.ts"
import type { Journal } from "./journal.ts"
import { CurrentLineage } from "./lineage.ts"

// A served run stops between two steps, where nothing is lost or in doubt: at its deadline, or when its server stops.

interface Halt {
  readonly runId: string
  /** No model call begins from this time on. */
  at: number
  /** However short the deadline, each request takes one step. */
  hasWorked: boolean
  readonly reached: Deferred.Deferred<void>
}

const CurrentHalt = Context.Reference<Halt | undefined>("effect-spec-agents/Halt", { defaultValue: () => undefined })

// A sub-run stops with its outermost run. A run that a tool has started by hand is part of that tool's call.
const halting: Capability = {
  wrapModelCall: (next, request, { runId }) =>
    Stream.unwrap(
      Effect.gen(function* () {
        const [halt, lineage] = [yield* CurrentHalt, yield* CurrentLineage]
        if (halt?.runId !== (lineage?.runId === runId ? lineage.rootRunId : runId)) return next(request)
        if (halt.hasWorked && (yield* Clock.currentTimeMillis) >= halt.at) {
          return yield* Effect.andThen(Deferred.succeed(halt.reached, undefined), Effect.never)
        }
        return Stream.onEnd(
          next(request),
          Effect.sync(() => (halt.hasWorked ||= request.purpose === "step"))
        )
      })
    )
}

const haltables = new WeakMap<Blueprint, Blueprint>()

/** The agent, asking before each model call whether to go on, where anything could tell it not to. */
export const haltable = (agent: Blueprint): Effect.Effect<Blueprint> =>
  CurrentHalt.useSync((halt) => {
    if (!halt) return agent
    if (!haltables.has(agent))
      haltables.set(agent, { ...agent, capabilities: [halting, ...(agent.capabilities ?? [])] })
    return haltables.get(agent)!
  })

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
