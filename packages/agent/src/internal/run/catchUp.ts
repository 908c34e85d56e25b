import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { AgentStore } from "../../AgentStore.ts"
import { isLasting, type OpenRun } from "../../records/Repositories.ts"
import type { Blueprint } from "../blueprint/blueprint.ts"
import type { RunHandle, Services, StartError } from "./handle.ts"
import { resume } from "./resume.ts"
import { isPending } from "./views.ts"
import type { Terms } from "./worker.ts"

const goOn = Effect.fnUntraced(function* (agent: Blueprint, { run, approvals }: OpenRun, { limits }: Terms) {
  const [store, now] = [yield* AgentStore, yield* Clock.currentTimeMillis]
  // The owner did not set a run to work that staff let go on, so their prompt waits for it and is not refused.
  const isAtWork = run.status === "running" && (run.leaseUntil > now || store.local.active.has(run.id))
  if (!(isAtWork ? yield* store.approvals.ofRun(run.id) : approvals).some(isLasting)) return false
  const pending = approvals.filter((approval) => isPending(approval, now))
  if (pending.some(({ decider }) => decider !== "owner")) return false
  for (const { id } of pending) yield* store.approvals.retract(id)
  // Giving up the prompt must not cancel what was approved.
  yield* (yield* resume(agent, run.id, { whenStopped: "suspend", limits }, run.epoch)).result
  return true
})

/** Whether any run went on. One that cannot just now stays open. */
const catchUp = Effect.fnUntraced(function* (agent: Blueprint, conversationId: string, terms: Terms) {
  const open = yield* (yield* AgentStore).runs.open(conversationId)
  const wentOn = yield* Effect.forEach(
    open.filter(({ run }) => run.agent === agent.name && !run.master),
    (one) => Effect.catchTag(goOn(agent, one, terms), ["Conflict", "PreconditionFailed"], () => Effect.succeed(false))
  )
  return wentOn.includes(true)
})

/** Lets the earlier runs go on whose approvals are decided before a prompt begins, so that its answer knows their outcome. */
export const afterEarlierRuns = (
  agent: Blueprint,
  conversationId: string,
  terms: Terms,
  begin: Effect.Effect<RunHandle, StartError, Services>
): Effect.Effect<RunHandle, StartError, Services> => {
  const earlier = catchUp(agent, conversationId, terms)
  // Another process may set one going in between.
  return Effect.catchTag(Effect.andThen(earlier, begin), "Conflict", (busy) =>
    Effect.flatMap(earlier, (wentOn) => (wentOn ? begin : busy))
  )
}
