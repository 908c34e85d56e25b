import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Principal } from "effect-spec-agents"
import type { Approval, AskedAgain } from "../../records/Records.ts"
import type { Repositories } from "../../records/Repositories.ts"
import type { Scoped } from "../../records/Scoped.ts"
import { partsOf } from "../conversation/transcript.ts"
import { whyAgain } from "./approvals.ts"

// What became of an approved call is read from what the call stored, so it cannot tell another story.

export const Outcome = Schema.Struct({
  type: Schema.Literals(["applied", "refused", "unknown", "asked_again"]),
  code: Schema.optionalKey(Schema.String.annotate({ description: "Why it was not applied." })),
  message: Schema.optionalKey(Schema.String),
  approvalId: Schema.optionalKey(Schema.String.annotate({ description: "The approval that the run waits for now." }))
})
export type Outcome = typeof Outcome.Type

export const reasonsToAskAgain: Record<AskedAgain, string> = {
  stale: "The call would no longer change what its preview showed.",
  arguments_changed: "The call's arguments are no longer those that were approved.",
  further_approval: "The call needs someone else's approval too."
}

const askedAgain = (code: AskedAgain): Outcome => ({ type: "asked_again", code, message: reasonsToAskAgain[code] })

const failed = (error: { readonly code: string; readonly message?: string }): Outcome => ({
  type: error.code === "outcome_unknown" || error.code === "interrupted" ? "unknown" : "refused",
  ...error
})

const Refused = Schema.Struct({ error: Schema.Struct({ code: Schema.String, message: Schema.String }) })

const inRun = Effect.fnUntraced(function* ({ approvals, runs }: Repositories, approval: Approval, runId: string) {
  const ofCall = (yield* approvals.ofRun(runId)).filter((it) => it.runId === runId && it.callId === approval.callId)
  const later = ofCall.slice(ofCall.findIndex(({ id }) => id === approval.id) + 1)
  const stored = yield* runs.result(runId, approval.callId)
  // An approval still counts while the call only gathers others.
  const next = later.find((it) => !stored || whyAgain(approval, it) !== "further_approval")
  if (next) return { ...askedAgain(whyAgain(approval, next)), approvalId: next.id }

  const [part] = stored ? partsOf(stored.message) : []
  if (part?.type !== "tool-result") {
    const isBrokenOff = approval.status === "used" && (yield* runs.get(runId)).status !== "running"
    return isBrokenOff ? failed({ code: "interrupted" }) : undefined
  }
  if (!part.isFailure) return { type: "applied" } satisfies Outcome
  return failed(Schema.is(Refused)(part.result) ? part.result.error : { code: "internal" })
})

const outsideRun = Effect.fnUntraced(function* ({ audit }: Repositories, { id, owner, createdAt, status }: Approval) {
  if (status !== "used") return undefined
  const records = yield* audit.list({ ownerId: owner.id, approvalId: id, since: createdAt })
  // A caller that sent the call again just as it was decided may have been recorded later.
  const newest = yield* records.slice({ offset: 0, limit: 20, ordering: [] })
  const code = newest.find(({ outcome }) => outcome !== "approval_required")?.outcome
  if (code === undefined) return undefined
  return code === "ok"
    ? ({ type: "applied" } satisfies Outcome)
    : code === "stale"
      ? askedAgain(code)
      : failed({ code })
})

/** What became of the call that an approval was granted for, once it has been tried. */
export const outcomeOf = (store: Repositories, approval: Approval): Scoped<Outcome | undefined> => {
  if (!approval.decision || approval.status === "denied") return Effect.undefined
  const read: Scoped<Outcome | undefined> =
    approval.runId === undefined
      ? outsideRun(store, approval)
      : Effect.catchTag(inRun(store, approval, approval.runId), "NotFound", () => Effect.undefined)
  return Effect.provideService(read, Principal, { ...approval.owner })
}
