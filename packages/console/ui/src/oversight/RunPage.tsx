import { useQuery } from "@tanstack/react-query"
import { Link } from "wouter"
import { withQuery } from "../api/address.ts"
import { useOverview } from "../api/catalog.ts"
import { path, request } from "../api/http.ts"
import { conversationPath, type OverseenRun, overseenTurnsQuery, useWatch } from "../api/oversight.ts"
import { fatesOf } from "../chat/plans.ts"
import { TurnView } from "../chat/TurnView.tsx"
import { count, inWords, moment, tokensOf } from "../parts/format.ts"
import { Figures, Page, Status } from "../parts/layout.tsx"
import { Loaded } from "../parts/states.tsx"
import { OverseenFailure } from "./OverseenFailure.tsx"

const Details = ({ run, runKey }: { run: OverseenRun; runKey: string }) => {
  const { id, ownerId, agent, status, usage, error, approvals, partOf, createdAt } = run
  const named = { ownerId, id: run.conversationId }
  const { hasLooked } = useWatch(runKey, named)
  const turns = useQuery({ ...overseenTurnsQuery(named), queryKey: [runKey, "turns"], enabled: hasLooked })
  const { features } = useOverview()
  return (
    <>
      <OverseenFailure error={error} />
      <Figures
        figures={{
          Status: <Status code={status} />,
          Agent: inWords(agent),
          Tokens: count(tokensOf(usage))
        }}
      />
      <div className="row wrap">
        <span className="grow muted started">
          Started by <bdi>{ownerId}</bdi> on {moment(createdAt)}
        </span>
        {partOf ? (
          <Link
            className="button"
            href={partOf.kind === "run" ? path`/oversight/runs/${partOf.id}` : path`/oversight/workflows/${partOf.id}`}
          >
            Open what started it
          </Link>
        ) : (
          <Link className="button" href={conversationPath(named)}>
            Open conversation
          </Link>
        )}
        {features.includes("audit") && (
          <Link className="button" href={withQuery("/audit", { runId: id })}>
            Its calls in the audit log
          </Link>
        )}
      </div>
      {approvals.length > 0 && (
        <>
          <h2>Approvals</h2>
          <ul className="card rows">
            {approvals.map(({ id, tool, decider, status }) => {
              const row = (
                <>
                  <span className="grow clip">{inWords(tool)}</span>
                  {/* Not in green: whether its call went through is on the call's own card. */}
                  <span className={status === "pending" ? "badge warn" : "badge"}>
                    {inWords(status === "used" ? "approved" : status)}
                  </span>
                </>
              )
              // One that is its owner's to decide opens for nobody else.
              return (
                <li key={id}>
                  {decider === "owner" ? (
                    <div className="row unlinked">{row}</div>
                  ) : (
                    <Link href={path`/approvals/${id}`}>{row}</Link>
                  )}
                </li>
              )
            })}
          </ul>
        </>
      )}
      <h2>What was said and done</h2>
      <Loaded query={turns}>
        {(all) =>
          all.filter(({ runId }) => runId === id).map((turn) => <TurnView key={id} turn={turn} fates={fatesOf(all)} />)
        }
      </Loaded>
    </>
  )
}

export const RunPage = ({ id }: { id: string }) => {
  const route = path`/oversight/runs/${id}`
  const query = useQuery({
    queryKey: [route],
    queryFn: () => request<OverseenRun>(route),
    // It may end before its conversation is first looked at.
    refetchInterval: ({ state }) => state.data?.status === "running" && 5000
  })
  return (
    <Page title="Run" back="/oversight/runs" lead={<span className="mono">{id}</span>}>
      <Loaded query={query}>{(run) => <Details run={run} runKey={route} />}</Loaded>
    </Page>
  )
}
