import * as Context from "effect/Context"
import * as Effect from "effect/Effect"

/** How far some work has come. */
export interface ProgressReport {
  readonly message?: string
  readonly progress?: number
  readonly total?: number
}

type Listener = (report: ProgressReport) => Effect.Effect<void>

const listener = Context.Reference<Listener>("effect-spec-agents/Progress", { defaultValue: () => () => Effect.void })

/** Whoever hears the current call's reports: a run's events, an MCP client, or nobody. */
export const Progress: Context.Reference<Listener> & { readonly report: Listener } = Object.assign(listener, {
  report: (report: ProgressReport) => Effect.flatMap(listener, (hear) => hear(report))
})
