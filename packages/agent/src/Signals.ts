import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Principal } from "effect-spec-agents"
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
  /** Subscribes until the Scope closes. The run waits for the handler, and only logs its failure. */
  readonly on: <Name extends keyof SignalMap, R = never>(
    name: Name,
    handler: (signal: SignalMap[Name]) => Effect.Effect<unknown, unknown, R>
  ) => Effect.Effect<void, never, R | Scope>
  readonly send: <Name extends keyof SignalMap>(name: Name, signal: SignalMap[Name]) => Effect.Effect<void>
}

export const makeSignals = (): Signals => {
  const handlers = new Set<{
    readonly name: string
    readonly run: (signal: never) => Effect.Effect<unknown, unknown>
  }>()
  return {
    on: <Name extends keyof SignalMap, R>(
      name: Name,
      handler: (signal: SignalMap[Name]) => Effect.Effect<unknown, unknown, R>
    ) =>
      Effect.flatMap(Effect.context<R>(), (services) => {
        const entry = {
          name,
          run: (signal: SignalMap[Name]) =>
            Effect.setContext(
              Effect.suspend(() => handler(signal)),
              services
            )
        }
        return Effect.asVoid(
          Effect.acquireRelease(
            Effect.sync(() => handlers.add(entry)),
            () => Effect.sync(() => handlers.delete(entry))
          )
        )
      }),
    send: (name, signal) =>
      Effect.forEach(
        [...handlers].filter((entry) => entry.name === name),
        ({ run }) =>
          Effect.catchCause(run(signal as never), (cause) => Effect.logError(`A handler of "${name}" failed`, cause)),
        { discard: true }
      )
  }
}
