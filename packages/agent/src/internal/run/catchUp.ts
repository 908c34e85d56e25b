import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { AgentStore } from "../../AgentStore.ts"
import { isLasting, type OpenRun } from "../../records/Repositories.ts"
import type { Blueprint } from "../blueprint/blueprint.ts"
import type { Services, StartError } from "./handle.ts"
import { resume } from "./resume.ts"
import { isPending } from "./views.ts"
import type { Terms } from "./worker.ts"

const goOn = Effect.fnUntraced(function* (agent: Blueprint, { run, approvals }: OpenRun, { limits }: Terms) {
  const [store, now] = [yield* AgentStore, yield* Clock.currentTimeMillis]
  // The owner did not set a run to work that staff let go on, so their prompt waits for it and is not refused.
  const isAtWork = run.status === "running" && (run.leaseUntil > now || store.local.active.has(run.id))
  if (!(isAtWork ? yield* store.approvals.ofRun(run.id) : approvals).some(isLasting)) return
  const pending = approvals.filter((approval) => isPending(approval, now))
  if (pending.some(({ decider }) => decider !== "owner")) return
  for (const { id } of pending) yield* store.approvals.retract(id)
  // Giving up the prompt must not cancel what was approved.
  yield* (yield* resume(agent, run.id, { whenStopped: "suspend", limits }, run.epoch)).result
})

/**
 * Before a new prompt: lets the earlier runs go on whose approvals are decided, so that the answer knows their outcome.
 * One that cannot just now stays open.
 */
export const catchUp: (
  agent: Blueprint,
  conversationId: string,
  terms: Terms
) => Effect.Effect<void, StartError, Services> = Effect.fnUntraced(function* (agent, conversationId, terms) {
  for (const open of yield* (yield* AgentStore).runs.open(conversationId)) {
    if (open.run.agent !== agent.name || open.run.master) continue
    yield* Effect.catchTag(goOn(agent, open, terms), ["Conflict", "PreconditionFailed"], () => Effect.void)
  }
})
