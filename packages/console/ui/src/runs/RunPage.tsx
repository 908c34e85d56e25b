import { keepPreviousData, useQuery } from "@tanstack/react-query"
import { Link } from "wouter"
import { useOverview } from "../api/catalog.ts"
import { threadQuery } from "../api/conversations.ts"
import { path } from "../api/http.ts"
import { overseenRunQuery } from "../api/oversight.ts"
import { count, duration, tokensOf } from "../parts/format.ts"
import { Figures, Page, Status } from "../parts/layout.tsx"
import { Loading, Problem } from "../parts/states.tsx"
import { type Scale, scaleOf } from "./scale.ts"
import { costInWords, subRunsOf, useTrace, wholeCost } from "./trace.ts"
import { Rows, Waterfall } from "./Waterfall.tsx"
import { WhyFailed } from "./WhyFailed.tsx"

const SubRun = ({ runId, scale }: { runId: string; scale: Scale }) => {
  const { spansFrom, error } = useTrace(runId)
  return (
    <>
      <Problem error={error} />
      <Rows spans={spansFrom()} scale={scale} SubRun={SubRun} />
    </>
  )
}

/** Staff who look at a run of their own are told as much as of anyone's. */
const useCause = (id: string, hasFailed: boolean) => {
  const isOverseer = useOverview().features.includes("oversight")
  return useQuery({ ...overseenRunQuery(id), enabled: isOverseer && hasFailed }).data?.error?.cause
}

export const RunPage = ({ id }: { id: string }) => {
  const { run, events, error, cost, spansFrom } = useTrace(id)
  const { data: thread } = useQuery({ ...threadQuery(run?.conversationId ?? ""), enabled: run !== undefined })
  const cause = useCause(id, run?.error !== undefined)
  const turn = thread?.turns.find(({ runId }) => runId === id)
  const spans = spansFrom(turn && Date.parse(turn.createdAt))
  const [scale, subRuns] = [scaleOf(spans), subRunsOf(spans.filter(({ isOpen }) => !isOpen))]
  const { data: usd } = useQuery({
    queryKey: ["whole cost", id, cost?.usd, subRuns],
    queryFn: () => wholeCost(id, subRuns),
    enabled: cost !== undefined,
    placeholderData: keepPreviousData
  })
  return (
    <Page
      title="Run"
      back="/runs"
      lead={<span className="mono">{id}</span>}
      actions={
        run && (
          <Link className="button" href={path`/chat/${run.conversationId}`}>
            Open conversation
          </Link>
        )
      }
    >
      <Problem error={error} />
      {run ? (
        <>
          {turn && (
            <section className="card padded stack asked" aria-label="Prompt" tabIndex={0}>
              <h2 className="label">Prompt</h2>
              <p className="text">{[turn.prompt, ...turn.files.map(({ name }) => name)].join("\n").trim()}</p>
            </section>
          )}
          <WhyFailed error={run.error && { ...run.error, cause }} events={events} />
          <Figures
            figures={{
              Status: <Status code={run.status} />,
              "Total time": duration(scale.total),
              "Working time": duration(scale.length),
              Tokens: count(tokensOf(run.usage)),
              Cost: costInWords(usd)
            }}
          />
          <Waterfall spans={spans} scale={scale} SubRun={SubRun} />
        </>
      ) : (
        !error && <Loading />
      )}
    </Page>
  )
}
