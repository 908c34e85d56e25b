import type { Repositories } from "../Repositories.ts"
import { makeMemoryApprovals } from "./memoryApprovals.ts"
import { makeMemoryAttachments } from "./memoryAttachments.ts"
import { makeMemoryAudit } from "./memoryAudit.ts"
import { makeMemoryConversations } from "./memoryConversations.ts"
import { makeMemoryKeys } from "./memoryKeys.ts"
import { makeMemoryNotes } from "./memoryNotes.ts"
import { makeMemoryRuns } from "./memoryRuns.ts"
import { makeMemorySpend } from "./memorySpend.ts"
import { makeMemoryState } from "./memoryState.ts"

/** Repositories that keep everything in this process. */
export const makeMemoryRepositories = (): Repositories => {
  const [state, keys, audit] = [makeMemoryState(), makeMemoryKeys(), makeMemoryAudit()]
  const spend = makeMemorySpend()
  const conversations = makeMemoryConversations(state)
  return {
    conversations,
    runs: makeMemoryRuns(state, keys, audit, spend),
    approvals: makeMemoryApprovals(state),
    keys: keys.repository,
    notes: makeMemoryNotes(),
    attachments: makeMemoryAttachments(conversations),
    spend: spend.repository,
    audit: audit.repository
  }
}
