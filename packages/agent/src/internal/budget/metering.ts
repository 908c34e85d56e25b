import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { Principal } from "effect-spec-agents"
import type { Usage } from "effect-spec-agents/tools"
import { tariffOf } from "#models"
import type { ModelRequest } from "../../Capability.ts"
import { RunError } from "../../RunError.ts"
import type { Spend } from "../../records/SpendRepository.ts"
import { ambientBudgets, drawingOn, Drawings } from "./budgets.ts"
import type { Meter } from "./meter.ts"
import { isSilence } from "../model/modelFailure.ts"
import { type ModelCharge, reserve } from "./reservation.ts"
import type { Session } from "../run/session.ts"

/** Puts the run under the budgets that are in force around it. */
export const underBudgets = <A, E>(session: Session, next: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.contextWith((context: Context.Context<never>) => {
    const outer = Context.get(context, Drawings)
    const added = ambientBudgets(context).filter((budget) => !outer.some((drawing) => drawing.budget === budget))
    if (outer.length + added.length === 0) return next
    const { store, journal, run } = session
    // The run is this worker's alone, so whatever it has reserved was left by a worker that died.
    return Effect.andThen(journal.asOwner(store.spend.recover(run.runId)), drawingOn(added, run, next))
  })

const wasStopped = (exit: Exit.Exit<unknown, unknown>) =>
  Exit.isFailure(exit) && (Cause.hasInterrupts(exit.cause) || isSilence(Cause.squash(exit.cause)))

const isFree = (usage: Usage) =>
  usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens + usage.outputTokens === 0

/** Records what a model call cost, however it ends, and charges the budgets in force. */
export const metered = <E>(
  { store, journal, run }: Session,
  request: ModelRequest,
  meter: Meter,
  send: Effect.Effect<void, E>
): Effect.Effect<void, E | RunError> =>
  Effect.contextWith((context: Context.Context<never>) => {
    const { runId, agent } = run
    const {
      step,
      model: { provider, name: model }
    } = request
    const [id, createdAt] = [journal.newId(), journal.now()]

    const settleBy = (write: (spend: Spend) => Effect.Effect<void>) => (exit: Exit.Exit<unknown, unknown>) => {
      const { status, usage } = meter.read(wasStopped(exit))
      const keep = (usd: number | null) =>
        write({ id, runId, agent, step, provider, model, createdAt, status, usage, usd })
      if (isFree(usage)) return keep(0)
      return Effect.flatMap(tariffOf(request.model), (tariff) => keep(tariff?.(usage) ?? null))
    }

    const drawings = Context.get(context, Drawings)
    if (drawings.length === 0)
      return Effect.onExit(
        send,
        settleBy((spend) => Effect.sync(() => journal.owe(spend)))
      )
    const call: ModelCharge = { id, runId, agent, step, provider, model, createdAt }
    // As in the journal, a store that fails is a defect, which leaves the run resumable.
    const reserved = reserve(store.spend, drawings, call, request).pipe(
      Effect.provideService(Principal, run.deps.user),
      Effect.catch((error) => (error instanceof RunError ? Effect.fail(error) : Effect.die(error)))
    )
    return Effect.acquireUseRelease(
      reserved,
      () => send,
      (write, exit) => settleBy((spend) => journal.asOwner(write(spend)))(exit)
    )
  })
