import * as Effect from "effect/Effect"
import { type CurrentPrincipal, Principal } from "effect-spec-agents"
import { Approvers } from "../../Approvers.ts"
import type { Approval } from "../../records/Records.ts"

/** Whether the current principal is the one to decide an approval. */
export const mayDecide: (approval: Approval) => Effect.Effect<boolean, never, Approvers | CurrentPrincipal> =
  Effect.fnUntraced(function* (approval) {
    const isOwner = approval.owner.id === (yield* Principal).id
    if (approval.decider === "owner") return isOwner
    return !(isOwner && approval.decider === "other_approver") && (yield* (yield* Approvers).mayApprove(approval))
  })
