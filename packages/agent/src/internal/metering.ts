import * as Cause from "effect/Cause"
import { Clock } from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { Principal } from "effect-spec-agents"
import { Prices } from "effect-spec-agents/models"
import type { RunInfo } from "effect-spec-agents/tools"
import { AgentStore } from "../AgentStore.ts"
import type { Capability, ModelReply, ModelRequest } from "../Capability.ts"
import type { Scoped } from "../Repositories.ts"
import { RunError } from "../RunError.ts"
import type { Spend } from "../SpendRepository.ts"
import { ambientBudgets, drawingOn, Drawings } from "./budgets.ts"
import { Meter } from "./meter.ts"
import { type Call, reserve } from "./reservation.ts"

/** As in the journal, a store that fails is a defect, which leaves the run resumable. */
const asOwner = <A>({ deps }: RunInfo, operation: Scoped<A, RunError>): Effect.Effect<A, RunError> =>
  Effect.catch(Effect.provideService(operation, Principal, deps.user), (error) =>
    error instanceof RunError ? Effect.fail(error) : Effect.die(error)
  )

const metered = Effect.fnUntraced(function* (
  next: (request: ModelRequest) => ModelReply,
  request: ModelRequest,
  run: RunInfo
): Effect.fn.Return<ModelReply, RunError, Scope> {
  const context = yield* Effect.context<never>()
  const [repository, drawings] = [Context.getUnsafe(context, AgentStore).spend, Context.get(context, Drawings)]
  const { model } = request
  const call: Call = {
    id: crypto.randomUUID(),
    runId: run.runId,
    agent: run.agent,
    step: request.step,
    provider: model.provider,
    model: model.name,
    createdAt: Context.get(context, Clock).currentTimeMillisUnsafe()
  }
  const meter = new Meter(request)
  let write: ((spend: Spend) => Scoped<void>) | undefined =
    drawings.length > 0 ? yield* asOwner(run, reserve(repository, drawings, call, request)) : repository.record

  const settle = Effect.fnUntraced(function* (exit: Exit.Exit<unknown, unknown>) {
    const once = write
    if (!once) return
    write = undefined
    const { status, usage } = meter.read(Exit.isFailure(exit) && Cause.hasInterrupts(exit.cause))
    const usd = Object.values(usage).some(Boolean) ? ((yield* Prices.tariffOf(model))?.(usage) ?? null) : 0
    yield* Effect.orDie(asOwner(run, once({ status, usage, usd, ...call })))
  })
  // The stream's own end comes first, so that a wrapper's next attempt finds this one settled. The Scope covers a
  // stream that is stopped before it starts.
  yield* Effect.addFinalizer(settle)
  return Stream.suspend(() => next(request)).pipe(
    Stream.mapArray((parts) => {
      for (const part of parts) meter.see(part)
      return parts
    }),
    Stream.onExit((exit) => settle(exit))
  )
})

/** Every agent's innermost capability. It records what each model call cost, and charges the budgets in force. */
export const metering: Capability = {
  wrapRun: (next, run) =>
    Effect.contextWith((context: Context.Context<never>) => {
      const outer = Context.get(context, Drawings)
      const added = ambientBudgets(context).filter((budget) => !outer.some((drawing) => drawing.budget === budget))
      if (outer.length + added.length === 0) return next
      // The run is this worker's alone, so whatever it has reserved was left by a worker that died.
      const recover = asOwner(run, Context.getUnsafe(context, AgentStore).spend.recover(run.runId))
      return Effect.andThen(recover, drawingOn(added, run, next))
    }),
  wrapModelCall: (next, request, run) => Stream.unwrap(Effect.uninterruptible(metered(next, request, run)))
}
