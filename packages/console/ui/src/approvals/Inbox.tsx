import { useQuery } from "@tanstack/react-query"
import { CheckCheck } from "lucide-react"
import { useState } from "react"
import { inboxQuery } from "../api/queries.ts"
import { Page, Pager } from "../parts/layout.tsx"
import { Empty, Loaded } from "../parts/states.tsx"
import { ApprovalCard } from "./ApprovalCard.tsx"
import { titleOf } from "./Changes.tsx"

export const Inbox = () => {
  const [page, setPage] = useState(1)
  const [done, setDone] = useState("")
  return (
    <Page title="Approvals" lead="Nothing here happens until someone approves it. The oldest request comes first.">
      <div role="status">
        {done && (
          <p className="notice good">
            <CheckCheck /> {done}
          </p>
        )}
      </div>
      <Loaded query={useQuery(inboxQuery(page))} what="approvals">
        {(inbox) => (
          <>
            {inbox.items.length === 0 && (
              <Empty icon={CheckCheck} title="All caught up">
                Requests that you may decide appear here as they come in.
              </Empty>
            )}
            {inbox.items.map((approval) => (
              <ApprovalCard
                key={approval.id}
                approval={approval}
                onDecided={(approved) =>
                  setDone(`${approved ? "Approved" : "Denied"} for ${approval.ownerId}: ${titleOf(approval)}`)
                }
              />
            ))}
            <Pager {...inbox} go={setPage} />
          </>
        )}
      </Loaded>
    </Page>
  )
}
