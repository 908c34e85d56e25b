import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { dispatch, type KernelError, NotFound, Principal } from "effect-spec-agents"
import { AgentStore, type Approvers, DecideApproval, type PendingApproval, type Runs } from "effect-spec-agents/agent"
import { origin } from "../caller.ts"
import { hasRun, type Services, type Thread } from "./runs.ts"

/** A client's answer to an approval, as the arguments of `decide_approval`. */
export interface Answer {
  readonly id: string
  readonly approve: boolean
  readonly reason?: string
  readonly arguments?: Schema.JsonObject
}

/** What a chat client shows of an approval unless it knows better. */
export const questionOf = ({
  summary,
  confirm = summary,
  exposure
}: Pick<PendingApproval, "summary" | "confirm" | "exposure">): string =>
  exposure ? `${confirm}\n${exposure.message}` : confirm

export type DecidingServices = Services | Approvers | DecideApproval

/** The run that an approval holds up. Only those of the caller's own thread can be answered there. */
export const runOf: (thread: Thread, answer: Answer) => Effect.Effect<string, Runs.LookupError, Services> =
  Effect.fnUntraced(
    function* (thread, { id }) {
      const { owner, rootRunId, runId: asker } = yield* (yield* AgentStore).approvals.get(id)
      const runId = rootRunId ?? asker
      const isOwn = runId !== undefined && owner.id === (yield* Principal).id && (yield* hasRun(thread, runId))
      return isOwn ? runId : yield* new NotFound()
    },
    Effect.catchTag("NotFound", () => new NotFound({ message: "This conversation has no such approval." }))
  )

/** An approval that is not the caller's to decide stays open, and one that is decided already stays as it is. */
export const decide = (answer: Answer): Effect.Effect<void, KernelError, DecidingServices> =>
  Effect.flatMap(origin, (call) => dispatch(DecideApproval, answer, { call })).pipe(
    Effect.asVoid,
    Effect.catchTag(["NotPermitted", "Conflict"], () => Effect.void)
  )
