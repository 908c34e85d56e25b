import { keepPreviousData, useQuery } from "@tanstack/react-query"
import type { Run, RunEvent } from "effect-spec-agents/agent"
import { Link } from "wouter"
import { useOverview } from "../api/catalog.ts"
import { threadQuery } from "../api/conversations.ts"
import { path, request } from "../api/http.ts"
import type { OverseenRun } from "../api/oversight.ts"
import { plainly } from "../parts/failures.ts"
import { count, duration, tokensOf } from "../parts/format.ts"
import { Figures, Page, Status } from "../parts/layout.tsx"
import { Loading, Notice, Problem } from "../parts/states.tsx"
import { type Scale, scaleOf } from "./scale.ts"
import { causeOf } from "./spans.ts"
import { costInWords, subRunsOf, useTrace, wholeCost } from "./trace.ts"
import { Rows, Waterfall } from "./Waterfall.tsx"

const SubRun = ({ runId, scale }: { runId: string; scale: Scale }) => {
  const { spansFrom, error } = useTrace(runId)
  return (
    <>
      <Problem error={error} />
      <Rows spans={spansFrom()} scale={scale} SubRun={SubRun} />
    </>
  )
}

/** Its owner is told what kind of fault it was. The provider's or the code's own words are for overseers. */
const WhyFailed = ({ run: { runId, error }, events }: { run: Run; events: ReadonlyArray<RunEvent> }) => {
  const { data: overseen } = useQuery({
    queryKey: ["cause", runId],
    queryFn: () => request<OverseenRun>(path`/oversight/runs/${runId}`),
    enabled: useOverview().features.includes("oversight"),
    staleTime: Infinity
  })
  const attempt = error?.code === "model_error" ? events.findLast((event) => event.type === "model_span") : undefined
  const cause = overseen?.error?.cause
  return (
    <Notice tone="bad">
      {(attempt && causeOf(attempt)) ?? plainly(error!)}
      {cause && <small className="cause text">{cause}</small>}
    </Notice>
  )
}

const Trace = ({ id }: { id: string }) => {
  const { run, events, error, cost, spansFrom } = useTrace(id)
  const { data: thread } = useQuery({ ...threadQuery(run?.conversationId ?? ""), enabled: run !== undefined })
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
          {run.error && <WhyFailed run={run} events={events} />}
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

export const RunPage = ({ id }: { id: string }) => <Trace key={id} id={id} />
