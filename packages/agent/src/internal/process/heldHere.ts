import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import { Conflict } from "effect-spec-agents"
import type { Repositories } from "../../records/Repositories.ts"
import { currentOwner } from "../../records/Scoped.ts"
import type { LocalState } from "./localState.ts"

export const conversationIsBusy = (): Conflict =>
  new Conflict({ message: "A run of this conversation is under way. Wait for it, or cancel it." })

/** A run that works in this process is held, even while its lease is out for want of a connection to renew it on. */
export const withLocalHolds = (stored: Repositories, { active }: LocalState): Repositories => {
  const { conversations, runs } = stored

  const requireIdle = Effect.fnUntraced(function* (conversationId: string, except?: string) {
    const owner = yield* currentOwner
    for (const [runId, run] of active) {
      if (runId === except || run.conversationId !== conversationId || !Equal.equals(run.owner, owner)) continue
      // Its worker may not have heard yet that it was cancelled.
      const now = yield* Effect.catchTag(runs.get(runId), "NotFound", () => Effect.undefined)
      if (now?.status === "running" && now.epoch === run.epoch) return yield* conversationIsBusy()
    }
  })

  return {
    ...stored,
    conversations: { ...conversations, remove: (id) => Effect.andThen(requireIdle(id), conversations.remove(id)) },
    runs: {
      ...runs,
      begin: (run, ...rest) => Effect.andThen(requireIdle(run.conversationId), runs.begin(run, ...rest)),
      claim: (run) =>
        runs.get(run.id).pipe(
          Effect.flatMap(({ conversationId }) => requireIdle(conversationId, run.id)),
          Effect.catchTag("NotFound", () => Effect.void),
          Effect.andThen(runs.claim(run))
        )
    }
  }
}
