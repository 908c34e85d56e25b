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
import { makeMemoryOutbox } from "./outbox.ts"
import { makeMemoryOversight } from "./oversight.ts"
import { makeMemoryRoutines } from "./routines.ts"
import { makeMemoryRuns } from "./runs.ts"
import { makeMemorySpend } from "./spend.ts"
import { makeMemoryState } from "./state.ts"

/** Repositories that keep everything in this process. */
export const makeMemoryRepositories = (): Repositories => {
  const [state, keys, audit] = [makeMemoryState(), makeMemoryKeys(), makeMemoryAudit()]
  const outbox = makeMemoryOutbox(state)
  const logs = { audit, outbox }
  const spend = makeMemorySpend(outbox)
  const attachments = makeMemoryAttachments()
  const conversations = makeMemoryConversations(state, logs)
  const expireOwn = state.scoped(({ owner, now }) =>
    Effect.succeed(closeLapsed(logs, state.tenants.get(owner.tenantId)!, now))
  )
  return {
    conversations: {
      ...conversations,
      remove: (id) => Effect.andThen(conversations.remove(id), attachments.release(id))
    },
    runs: makeMemoryRuns(state, keys, logs, spend),
    approvals: makeMemoryApprovals(state, logs),
    oversight: makeMemoryOversight(state, logs),
    offers: makeMemoryOffers(),
    keys: keys.repository,
    notes: makeMemoryNotes(),
    attachments: attachments.repository,
    spend: spend.repository,
    outbox: outbox.repository,
    routines: makeMemoryRoutines(state, outbox),
    audit: { ...audit.repository, list: (filter) => Effect.andThen(expireOwn, audit.repository.list(filter)) }
  }
}
