import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type { Scope } from "effect/Scope"
import type { Principal } from "effect-spec-agents"
import { attempt, Containment, type Work } from "#kernel"
import type { PendingApproval, Run } from "./Run.ts"

export interface RunSignal {
  readonly agent: string
  readonly user: Principal
  readonly run: Run
}

/** What an agent announces. Each is sent after what it tells of is stored. */
export interface SignalMap {
  /** A prompt began a run. Resuming one does not send it again. */
  readonly started: RunSignal
  readonly completed: RunSignal
  readonly failed: RunSignal
  readonly approvalRequested: RunSignal & { readonly approval: PendingApproval }
}

export interface Signals {
  /**
   * Subscribes until the Scope closes. No run waits for a handler, and its failure is only logged. A Scope that closes
   * gives the handlers under way 10 seconds to finish.
   */
  readonly on: <Name extends keyof SignalMap, R = never>(
    name: Name,
    handler: (signal: SignalMap[Name]) => Work<unknown, unknown, R> | void
  ) => Effect.Effect<void, never, R | Scope>
  readonly send: <Name extends keyof SignalMap>(name: Name, signal: SignalMap[Name]) => Effect.Effect<void>
}

const grace = "10 seconds"

export const makeSignals = (): Signals => {
  const subscribers = new Set<{ readonly name: string; readonly start: (signal: never) => void }>()
  return {
    on: Effect.fnUntraced(function* <Name extends keyof SignalMap, R>(
      name: Name,
      handler: (signal: SignalMap[Name]) => Work<unknown, unknown, R> | void
    ) {
      const running = yield* FiberSet.make()
      const fork = yield* FiberSet.runtime(running)<R>()
      const handle = (signal: SignalMap[Name]) =>
        attempt(() => handler(signal)).pipe(
          Effect.catchCause((cause) => Effect.logError(`A handler of "${name}" failed`, cause)),
          Effect.onInterrupt(() =>
            Effect.logWarning(`A handler of "${name}" was stopped ${grace} after its Scope closed.`)
          )
        )
      const subscriber = { name, start: (signal: SignalMap[Name]) => void fork(handle(signal)) }
      yield* Effect.acquireRelease(
        Effect.sync(() => subscribers.add(subscriber)),
        () => {
          subscribers.delete(subscriber)
          return Effect.timeoutOption(Effect.interruptible(FiberSet.awaitEmpty(running)), grace)
        }
      )
    }),
    send: (name, signal) =>
      Containment.useSync((containment) => {
        // The app's handlers would take a trial's run for a real one.
        if (containment) return
        for (const { start } of [...subscribers].filter((subscriber) => subscriber.name === name))
          start(signal as never)
      })
  }
}
