import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Agent } from "../../Agent.ts"
import { AgentStore } from "../../AgentStore.ts"
import { isOpenApproval } from "../../records/closingRecords.ts"
import type { RunLimits } from "../../RunLimits.ts"
import { asResolved } from "../run/handle.ts"
import { CurrentIdentity } from "../run/identity.ts"
import type { Performer } from "./firing.ts"

/** A run at the step limit, or whose approvals have all lapsed, would keep its routine from firing for ever. */
const isUnderWay = Effect.fnUntraced(
  function* (runId: string) {
    const [{ approvals, runs }, now] = [yield* AgentStore, yield* Clock.currentTimeMillis]
    const { status } = yield* runs.get(runId)
    if (status !== "awaiting_approval") return status === "running"
    return (yield* approvals.ofRun(runId)).some((approval) => isOpenApproval(approval) && approval.expiresAt > now)
  },
  Effect.catchTag("NotFound", () => Effect.succeed(false))
)

/** Starts routines' prompts, each in a new conversation. The runs work in the Scope. */
export const promptPerformer = (
  agents: ReadonlyArray<Agent>,
  limits: RunLimits
): Performer<"agent", AgentStore | Scope> => ({
  kind: "agent",
  targets: agents.map(({ name }) => name),
  isUnderWay,
  start: ({ target, prompt }, id, creator) =>
    agents
      .find(({ name }) => name === target)!
      .fork({ prompt }, limits)
      .pipe(
        asResolved(creator),
        Effect.provideService(CurrentIdentity, { id }),
        Effect.as(undefined),
        Effect.catchTag("ServiceValidationError", () => Effect.succeed("invalid_arguments"))
      )
})
