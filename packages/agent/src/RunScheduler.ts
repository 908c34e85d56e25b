import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { DueRun } from "./records/Records.ts"

/** Where recovery's work is done. The store decides who holds a run, so doing any of it twice is harmless. */
export interface RunScheduler {
  /** Whether it needs other processes, and so may stall. Each process then takes up the runs that it leaves waiting. */
  readonly mayStall?: boolean
  /** Keeps `work` going in one of the processes, until the Scope closes. */
  readonly elect: (work: Effect.Effect<never>) => Effect.Effect<void, never, Scope>
  /** Offers this process's `wake`, and gives one that reaches the process that a run is placed on. */
  readonly place: (
    wake: (run: DueRun) => Effect.Effect<void>
  ) => Effect.Effect<(run: DueRun) => Effect.Effect<void>, never, Scope>
}

/** This process does it all, unless `Cluster.layer` says otherwise. */
export const RunScheduler: Context.Reference<RunScheduler> = Context.Reference<RunScheduler>(
  "effect-spec-agents/RunScheduler",
  { defaultValue: () => ({ elect: (work) => Effect.asVoid(Effect.forkScoped(work)), place: Effect.succeed }) }
)
