import { useQuery } from "@tanstack/react-query"
import { Link } from "wouter"
import { withQuery } from "../api/address.ts"
import { useOverview } from "../api/catalog.ts"
import { path } from "../api/http.ts"
import {
  conversationPath,
  type OverseenRun,
  overseenRunQuery,
  overseenTurnsQuery,
  runPath,
  useWatch
} from "../api/oversight.ts"
import { mayGoOn } from "../api/runs.ts"
import { fatesOf } from "../chat/plans.ts"
import { TurnView } from "../chat/TurnView.tsx"
import { count, duration, inWords, moment, tokensOf } from "../parts/format.ts"
import { Figures, Page, Status } from "../parts/layout.tsx"
import { Loaded, Problem } from "../parts/states.tsx"
import { type Scale, scaleOf } from "../runs/scale.ts"
import { spansOf } from "../runs/spans.ts"
import { costInWords, useNow } from "../runs/trace.ts"
import { Rows, Waterfall } from "../runs/Waterfall.tsx"
import { WhyFailed } from "../runs/WhyFailed.tsx"

const useSpans = (run: OverseenRun | undefined) => {
  const now = useNow(mayGoOn(run?.status))
  return run ? spansOf(run.events, run.cost, { now, status: run.status, askedAt: Date.parse(run.createdAt) }) : []
}

const SubRun = ({ runId, scale }: { runId: string; scale: Scale }) => {
  const { data, error } = useQuery(overseenRunQuery(runId))
  return (
    <>
      <Problem error={error} />
      <Rows spans={useSpans(data)} scale={scale} SubRun={SubRun} />
    </>
  )
}

const Details = ({ run }: { run: OverseenRun }) => {
  const { id, ownerId, agent, status, usage, cost, events, error, approvals, partOf, createdAt } = run
  const [runKey, named] = [runPath(id), { ownerId, id: run.conversationId }]
  const { hasLooked } = useWatch(runKey, named)
  const turns = useQuery({ ...overseenTurnsQuery(named), queryKey: [runKey, "turns"], enabled: hasLooked })
  const [{ features }, spans] = [useOverview(), useSpans(run)]
  const scale = scaleOf(spans)
  return (
    <>
      <WhyFailed error={error} events={events} />
      <Figures
        figures={{
          Status: <Status code={status} />,
          "Total time": duration(scale.total),
          "Working time": duration(scale.length),
          Tokens: count(tokensOf(usage)),
          Cost: costInWords(cost.usd)
        }}
      />
      <div className="row wrap">
        <span className="grow muted started">
          <bdi>{ownerId}</bdi> asked {inWords(agent)} on {moment(createdAt)}
        </span>
        {partOf ? (
          <Link
            className="button"
            href={partOf.kind === "run" ? runPath(partOf.id) : path`/oversight/workflows/${partOf.id}`}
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
      <Waterfall spans={spans} scale={scale} SubRun={SubRun} />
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

export const RunPage = ({ id }: { id: string }) => (
  <Page title="Run" back="/oversight/runs" lead={<span className="mono">{id}</span>}>
    <Loaded query={useQuery(overseenRunQuery(id))}>{(run) => <Details run={run} />}</Loaded>
  </Page>
)
