import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Conflict, ServiceValidationError } from "effect-spec-agents"
import { type CurrentPrincipal, DeclarationError, type PreconditionFailed, Principal } from "effect-spec-agents"
import type { ModelConfigError } from "effect-spec-agents/models"
import { AgentDeps } from "effect-spec-agents/tools"
import { AgentStore } from "../../AgentStore.ts"
import type { Resolved } from "../../PrincipalResolver.ts"
import { currentOwner } from "../../records/Scoped.ts"
import type { Run } from "../../Run.ts"
import type { RunEvent } from "../../RunEvent.ts"
import type * as Runs from "../../Runs.ts"
import type { Blueprint } from "../blueprint/blueprint.ts"
import { withLabels } from "../trust/stored.ts"
import { CurrentIdentity } from "./identity.ts"
import { leaseMillis } from "./journal.ts"
import { type Job, launch, type Terms } from "./worker.ts"

/** Why a run could not be started or resumed. */
export type StartError = Runs.LookupError | Conflict | ServiceValidationError | PreconditionFailed | ModelConfigError

/** A run under way. */
export interface RunHandle {
  readonly runId: string
  /** From this start or resumption until the run ends or pauses. */
  readonly events: Stream.Stream<RunEvent, StartError>
  /** The run, once it has ended or paused. */
  readonly result: Effect.Effect<Run, StartError>
}

/** What starting or resuming a run needs. */
export type Services = AgentStore | AgentDeps | CurrentPrincipal | Scope

/** Whatever principal is around, a run is its user's. */
export const asUser = <A, E, R>(
  effect: Effect.Effect<A, E, R>
): Effect.Effect<A, E, Exclude<R, CurrentPrincipal> | AgentDeps> =>
  AgentDeps.use(({ user }) => Effect.provideService(effect, Principal, user))

/** For a run that goes on without a request of its user's. */
export const asResolved =
  ({ principal, state, seeds = Context.empty() }: Resolved) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, Exclude<R, AgentDeps | CurrentPrincipal>> =>
    effect.pipe(Effect.provide(AgentDeps.layer({ user: principal, state })), Effect.provideContext(seeds))

/** A run would hold its caller's transaction open through every model call, or outlive it. */
export const storeOutsideTransaction: (agent: Blueprint) => Effect.Effect<AgentStore["Service"], never, AgentStore> =
  Effect.fnUntraced(function* ({ name }: Blueprint) {
    const [store, context] = [yield* AgentStore, yield* Effect.context<never>()]
    if (Context.isKey(store.connection) && Context.getOrUndefined(context, store.connection) !== undefined) {
      const cure = "start it after the commit, or give the spec that starts it atomic: false."
      return yield* Effect.die(new DeclarationError(name, `a run cannot work inside a transaction; ${cure}`))
    }
    return store
  })

export const newLease: Effect.Effect<number> = Effect.map(Clock.currentTimeMillis, (now) => now + leaseMillis)

// A run that one of its tools starts is another run, whatever this one's key.
const handleOf = (job: Job) =>
  Effect.map(Effect.provideService(launch(job), CurrentIdentity, undefined), ({ feed, result }): RunHandle => ({
    runId: job.snapshot.run.id,
    events: Stream.unwrap(Effect.sync(() => Stream.concat(feed.read(), Stream.fromEffectDrain(result)))),
    result
  }))

/** Takes a seat before the store is written to, so that a refusal changes nothing. The run keeps it while it works. */
export const launchSeated: <E, R>(
  terms: Terms,
  take: Effect.Effect<Omit<Job, keyof Terms | "leave">, E, R>
) => Effect.Effect<RunHandle, E | StartError, R | Services> = Effect.fnUntraced(
  function* ({ whenStopped, limits }, take) {
    const store = yield* AgentStore
    const leave = limits ? yield* store.local.seats.take(yield* currentOwner, limits) : () => {}
    const labelled = Effect.flatMap(take, (job) =>
      Effect.map(withLabels(store, job.agent, job.snapshot), (snapshot) => ({ ...job, snapshot }))
    )
    return yield* handleOf({
      ...(yield* Effect.onError(labelled, () => Effect.sync(leave))),
      whenStopped,
      limits,
      leave
    })
  },
  (launched) => Effect.uninterruptible(launched)
)
