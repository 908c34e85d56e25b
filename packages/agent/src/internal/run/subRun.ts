import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { ApprovalRequired, type CurrentPrincipal } from "effect-spec-agents"
import { ToolError } from "effect-spec-agents/tools"
import type { Agent, Services } from "../../Agent.ts"
import { AgentStore } from "../../AgentStore.ts"
import type { Approval } from "../../records/Records.ts"
import type { Run } from "../../Run.ts"
import { askHandler } from "../approval/inlineApproval.ts"
import { partOf } from "./identity.ts"
import { CurrentLineage, CurrentParentCall } from "./lineage.ts"
import type { ParentCall } from "./session.ts"
import { blueprintOf } from "../blueprint/blueprint.ts"
import { gives } from "../trust/labels.ts"
import { labelOfConversation } from "../trust/stored.ts"
import { reviserIn, withSubAgents } from "../blueprint/subAgents.ts"
import { isPending } from "./views.ts"

const answerOf = (agent: string, { status, text, output, error }: Run): Effect.Effect<Schema.Json, ToolError> => {
  if (status === "completed") return Effect.succeed(output === undefined ? { text } : { output })
  const why = error ? `failed: ${error.message}` : `stopped short of an answer (${status}).`
  const message = `The agent "${agent}" ${why} What it had done until then stands.${text && ` It last said: ${text}`}`
  return new ToolError({ code: error?.code ?? status, message })
}

/** The parent's `approvalHandler` stands in for the owner in its sub-runs too. */
const decideInline = Effect.fnUntraced(function* ({ session }: ParentCall, agent: Agent, approval: Approval) {
  const tool = reviserIn(withSubAgents([agent]), approval)
  const unfit = ({ message }: Error) =>
    Effect.map(Clock.currentTimeMillis, (at) => ({
      status: "denied" as const,
      decision: { by: approval.owner.id, at, reason: message }
    }))
  const verdict = yield* Effect.catch(askHandler(session, approval, tool), unfit)
  if (!verdict) return
  const decide = (yield* AgentStore).approvals.decide(approval.id, verdict.status, verdict.decision)
  // The owner may have been quicker.
  yield* session.journal.asOwner(Effect.catchTag(decide, "Conflict", () => Effect.void))
})

/** Takes the current call's sub-run as far as it goes. Its id follows from the call's, so there is only ever one. */
export const advanceSubRun: (
  agent: Agent,
  prompt: string,
  maxDepth: number
) => Effect.Effect<Schema.Json, ToolError | ApprovalRequired, Services | CurrentPrincipal> = Effect.fnUntraced(
  function* (agent, prompt, maxDepth) {
    const [store, parent, above] = [yield* AgentStore, yield* CurrentParentCall, yield* CurrentLineage]
    if (!parent)
      return yield* Effect.die(new Error(`The agent "${agent.name}" is a tool only inside another agent's run.`))
    const room = Math.min(maxDepth, above?.room ?? Infinity) - 1
    if (room < 0) {
      const message = "Agents are nested as deep as they may be. Do this without another agent."
      return yield* new ToolError({ code: "too_deep", message })
    }
    const { session, call } = parent
    const { journal } = session
    const { runId, once } = yield* journal.asOwner(partOf({ kind: "run", id: journal.run.id }, call.id))
    const rootRunId = above?.runId === journal.run.id ? above.rootRunId : journal.run.id
    const stored = journal.asOwner(Effect.catchTag(store.runs.get(runId), "NotFound", () => Effect.undefined))

    yield* journal.asOwner(store.runs.branch(journal.run, { id: runId, agent: agent.name }))
    const report = { message: `Asking ${agent.name}`, subRun: { runId, agent: agent.name } }
    yield* journal.commit({ events: [{ type: "progress", callId: call.id, report }] })

    // If the parent stops, the sub-run is only suspended. Cancelling the parent in the store then cancels it too.
    const advance = stored.pipe(
      Effect.flatMap((found) => once(agent.fork(found ? { runId } : { prompt, conversationId: runId }))),
      Effect.flatMap(({ result }) => result),
      Effect.scoped,
      Effect.provideService(CurrentLineage, { runId, rootRunId, room }),
      Effect.orDie,
      Effect.ensuring(Effect.map(stored, (found) => found && journal.spendAs(runId, found.usage)))
    )
    const pending = Effect.zipWith(journal.asOwner(store.approvals.ofRun(runId)), Clock.currentTimeMillis, (all, now) =>
      all.filter((approval) => isPending(approval, now))
    )

    while (true) {
      const run = yield* advance
      if (run.status === "step_limit") yield* journal.asOwner(store.runs.cancel(runId))
      if (run.status !== "awaiting_approval" && run.status !== "running") {
        // It may have ended in another process.
        yield* gives(yield* journal.asOwner(labelOfConversation(store, blueprintOf(agent), runId)))
        return yield* answerOf(agent.name, run)
      }
      for (const approval of session.agent.approvalHandler ? yield* pending : []) {
        if (approval.decider === "owner" && (approval.exposure?.reason ?? "policy") === "policy")
          yield* decideInline(parent, agent, approval)
      }
      const [first] = yield* pending
      if (!first) continue
      parent.waitsFor = { ...first, runId }
      return yield* new ApprovalRequired()
    }
  }
)
