import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type CallOrigin, type CurrentPrincipal, Principal, type ProgressReport } from "effect-spec-agents"
import { invoke, type Outcome } from "#kernel"

export interface AgentDepsOptions {
  /** Whom the run acts for. Every tool call has exactly this principal's rights. */
  readonly user: Principal
  readonly ipAddress?: string | undefined
  /** Any value of the app's, for its own tools and seeds. */
  readonly state?: unknown
  /** Hears what tools report. Inside a run each report also becomes an event. */
  readonly progress?: ((report: ProgressReport) => Outcome<void>) | undefined
  /** What each tool call's `CallContext` takes over from the request that began the run. */
  readonly callContext?: Pick<CallOrigin, "request"> | undefined
}

/**
 * What the app gives one run, above all the user for whom it acts.
 *
 * ```ts
 * Support.handle("Where is my order?").pipe(Effect.provide(AgentDeps.layer({ user: { id: "ada" } })))
 * ```
 */
export class AgentDeps extends Context.Service<
  AgentDeps,
  Omit<AgentDepsOptions, "progress"> & { readonly progress: (report: ProgressReport) => Effect.Effect<void> }
>()("effect-spec-agents/AgentDeps") {
  /** The Layer of one run. It also makes `user` the `Principal`. */
  static layer(options: AgentDepsOptions): Layer.Layer<AgentDeps | CurrentPrincipal> {
    const deps = { ...options, progress: (report: ProgressReport) => invoke(() => options.progress?.(report)) }
    return Layer.succeedContext(Context.make(AgentDeps, deps).pipe(Context.add(Principal, options.user)))
  }
}
