import { SearchX } from "lucide-react"
import { statusOf } from "../api/http.ts"
import type { Approval } from "../api/wire.ts"
import { moment } from "../parts/format.ts"
import { Page } from "../parts/layout.tsx"
import { Empty, Loaded } from "../parts/states.tsx"
import { Value } from "../parts/values.tsx"
import { ApprovalCard, useApproval } from "./ApprovalCard.tsx"
import { AskedIn } from "./AskedIn.tsx"

const Decision = ({
  decision: { by, at, reason, askedArguments }
}: {
  decision: NonNullable<Approval["decision"]>
}) => (
  <section className="card padded stack">
    <h2>Decision</h2>
    <Value
      value={{
        ...(by && { decidedBy: by }),
        when: moment(at),
        ...(reason && { reason }),
        ...(askedArguments && { firstAskedFor: askedArguments })
      }}
    />
  </section>
)

export const ApprovalPage = ({ id }: { id: string }) => {
  const query = useApproval(id)
  return (
    <Page title="Approval" back="/approvals">
      {statusOf(query.error) === 404 ? (
        <Empty icon={SearchX} title="No such approval">
          It has been deleted, or it is not yours to see.
        </Empty>
      ) : (
        <Loaded query={query}>
          {(approval) => (
            <div className="stack approval-page">
              <ApprovalCard approval={approval} isAlone />
              {approval.decision && <Decision decision={approval.decision} />}
              <AskedIn approval={approval} />
            </div>
          )}
        </Loaded>
      )}
    </Page>
  )
}
