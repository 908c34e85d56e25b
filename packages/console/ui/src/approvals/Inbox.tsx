import { useQuery } from "@tanstack/react-query"
import { CheckCheck } from "lucide-react"
import { useState } from "react"
import { inboxQuery } from "../api/queries.ts"
import type { Approval } from "../api/wire.ts"
import { Page, Pager } from "../parts/layout.tsx"
import { Empty, Loaded } from "../parts/states.tsx"
import { ApprovalCard } from "./ApprovalCard.tsx"

/** A card keeps its place until the person leaves, and new ones come last, so none slides under the pointer. */
const Cards = ({ pending }: { pending: ReadonlyArray<Approval> }) => {
  const [shown, setShown] = useState(pending)
  const added = pending.filter(({ id }) => !shown.some((other) => other.id === id))
  if (added.length > 0) setShown([...shown, ...added])
  return shown.map((approval) => (
    <ApprovalCard key={approval.id} approval={approval} isListed={pending.some(({ id }) => id === approval.id)} />
  ))
}

export const Inbox = () => {
  const [page, setPage] = useState(1)
  return (
    <Page title="Approvals" lead="Nothing here happens until someone approves it. The oldest request comes first.">
      <Loaded query={useQuery(inboxQuery(page))} what="approvals">
        {(inbox) => (
          <div className="stack inbox">
            <Cards key={page} pending={inbox.items} />
            {inbox.items.length === 0 && page === 1 && (
              <Empty icon={CheckCheck} title="All caught up">
                Requests that you may decide appear here as they come in.
              </Empty>
            )}
            <Pager page={page} hasNext={inbox.hasNext} go={setPage} />
          </div>
        )}
      </Loaded>
    </Page>
  )
}
