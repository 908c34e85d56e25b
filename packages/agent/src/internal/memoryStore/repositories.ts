import * as Effect from "effect/Effect"
import type { Repositories } from "../../records/Repositories.ts"
import { makeMemoryApprovals } from "./approvals.ts"
import { makeMemoryAttachments } from "./attachments.ts"
import { makeMemoryAudit } from "./audit.ts"
import { closeLapsed } from "./closing.ts"
import { makeMemoryConversations } from "./conversations.ts"
import { makeMemoryKeys } from "./keys.ts"
import { makeMemoryNotes } from "./notes.ts"
import { makeMemoryOffers } from "./offers.ts"
import { makeMemoryRuns } from "./runs.ts"
import { makeMemorySpend } from "./spend.ts"
import { makeMemoryState } from "./state.ts"

/** Repositories that keep everything in this process. */
export const makeMemoryRepositories = (): Repositories => {
  const [state, keys, audit] = [makeMemoryState(), makeMemoryKeys(), makeMemoryAudit()]
  const spend = makeMemorySpend()
  const attachments = makeMemoryAttachments()
  const conversations = makeMemoryConversations(state, audit)
  const expireOwn = state.scoped(({ owner, now }) =>
    Effect.succeed(closeLapsed(audit, state.tenants.get(owner.tenantId)!, now))
  )
  return {
    conversations: {
      ...conversations,
      remove: (id) => Effect.andThen(conversations.remove(id), attachments.release(id))
    },
    runs: makeMemoryRuns(state, keys, audit, spend),
    approvals: makeMemoryApprovals(state, audit),
    offers: makeMemoryOffers(),
    keys: keys.repository,
    notes: makeMemoryNotes(),
    attachments: attachments.repository,
    spend: spend.repository,
    audit: { ...audit.repository, list: (filter) => Effect.andThen(expireOwn, audit.repository.list(filter)) }
  }
}
