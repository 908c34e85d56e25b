import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import { isOpenApproval } from "../../records/closingRecords.ts"
import type { Approval } from "../../records/Records.ts"
import type { Session } from "../run/session.ts"
import { approvedArguments } from "./approvals.ts"
import { areSameCalls } from "./previews.ts"

const asksTheSame = (earlier: Approval, asked: Approval): boolean =>
  asked.isPlan
    ? earlier.isPlan === true && areSameCalls(earlier.rehearsed ?? [], asked.rehearsed ?? [])
    : earlier.tool === asked.tool &&
      [earlier.arguments, approvedArguments(earlier)].some((args) => Equal.equals(args, asked.arguments))

/** Whether another run of the user's conversation waits to make the same call. */
export const isAskedAlready: (session: Session, asked: Approval) => Effect.Effect<boolean> = Effect.fnUntraced(
  function* ({ journal, store: { runs } }, asked) {
    const root = asked.rootRunId ? yield* journal.asOwner(runs.get(asked.rootRunId)) : journal.run
    if (!asked.rootRunId && !journal.transcript.hasDeferredCalls) return false
    return (yield* journal.asOwner(runs.open(root.conversationId)))
      .flatMap(({ run, approvals }) => (run.id === root.id ? [] : approvals))
      .some((earlier) => isOpenApproval(earlier) && earlier.expiresAt > asked.createdAt && asksTheSame(earlier, asked))
  }
)
